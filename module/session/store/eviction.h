/*
 * Gives the store's memory back. The worker, under the store's lock, which it
 * lets go of for the long steps.
 */
#pragma once

#include "session/store/store.h"

/**
 * Throws out old profiles, and then what only they used, as far as the limits
 * ask for it. Does nothing during an export.
 */
void
store_evict(struct store *store);

/** Frees all that no window uses, and tells how much. Likewise. */
size_t
store_sweep(struct store *store);

void
store_destroy(struct store *store);

/** Lets go of the lock. Only an idle store's rows can be borrowed. */
bool
store_borrow_rows(struct store *store);

void
store_return_rows(struct store *store);
