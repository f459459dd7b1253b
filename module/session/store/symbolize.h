/* Names what the store has gathered. The caller does not hold its lock. */
#pragma once

#include "session/store/store.h"

/**
 * Has the worker name all that is in the store by now. Names made in a shortage
 * set `symbol_shortage`, and the next call replaces them. Any thread.
 */
int
store_symbolize(struct store *store, struct error *error);

/** Closes the files that this has opened. False if that will be only soon. */
bool
store_close_files(struct store *store);
