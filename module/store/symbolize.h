/*
 * Names what the store has gathered. It reads files, so it takes the store's
 * lock only between them. The caller holds `naming_lock` alone.
 */
#pragma once

#include "store/store.h"

/** Names all that is in the store by now. Needs THREAD_STACK_SIZE of stack. */
void
store_symbolize(struct store *store);

/** Closes the files that naming has opened. */
void
store_close_files(struct store *store);
