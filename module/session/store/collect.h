/* Takes records from the rings into the windows. Under the store's lock. */
#pragma once

#include "session/store/store.h"

/** The heap, requests and parked tasks are those of the first VM alone. */
static inline bool
window_covers_all_vms(const struct window *window)
{
	enum profile_kind kind = window_kind(window);
	return (kind == KIND_MANUAL || kind == KIND_SCRAPE ||
		kind == KIND_HISTORY) &&
	       window->report.origin != ORIGIN_FILE &&
	       window->report.clock != PROFILE_CLOCK_REQUEST;
}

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
