/* What is particular to the window that looks back. Under the store's lock. */
#pragma once

#include "base/error.h"
#include "store/window.h"

/** Milliseconds of a window's own time, without the end. */
struct window_range {
	uint32_t from_ms, to_ms;
};

/**
 * Finds what is kept of a span in Unix time, where 0 is no bound, and makes the
 * window's report that of this range. Fails with ENOENT if nothing is.
 */
int
history_select(const struct window *window, int64_t from_ns, int64_t to_ns,
	       struct window_range *range, struct report *report,
	       struct error *error);

/* These two are for eviction, and return whether samples went. */

/** Forgets what is older than it keeps, once that is worth a pass. */
bool
history_age(struct window *window, struct budget *budget);

/** Forgets the oldest eighth of its samples. */
bool
history_shrink(struct window *window, struct budget *budget);
