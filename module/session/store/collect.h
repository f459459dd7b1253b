/* Takes records from the rings into the windows. Under the store's lock. */
#pragma once

#include "session/store/store.h"

/** Takes what it can in a millisecond. Returns whether that was all. */
bool
store_collect_some(struct store *store);

/** Takes all that has been recorded, and lets go of the lock now and then. */
void
store_collect(struct store *store);

/** The window's report, counting what still waits in the rings. */
void
store_report(struct store *store, struct window *window, struct report *report);

/** The window still gets what has been recorded up to now. */
void
store_end_window(struct store *store, struct window *window);

/** The stack of that frame below `caller`, or 0 for no room. */
uint32_t
store_intern_call(struct store *store, uint32_t caller,
		  const struct record_frame *frame);
