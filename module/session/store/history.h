/* What is particular to the window that looks back. Under the store's lock. */
#pragma once

#include "base/error.h"
#include "session/store/window.h"

/** Milliseconds of a window's own time, without the end. */
struct window_range {
	uint32_t from_ms, to_ms;
};

/**
 * Finds what is kept of a span in Unix time, where 0 is no bound, and makes the
 * window's report that of this range, but for its samples: see history_count().
 * Fails with ENOENT if nothing is.
 */
int
history_select(const struct window *window, int64_t from_ns, int64_t to_ns,
	       struct window_range *range, struct report *report,
	       struct error *error);

/** No earlier row is in the range. Quick if ranges come in order of time. */
uint32_t
history_first_row(struct window *window, struct window_range range);

void
history_count(const struct window_sample *sample, struct report *report);

/* The rest is for eviction. */

/** Up to when it is worth a pass to forget what is too old, or 0. */
uint32_t
history_aged_ms(struct window *window, struct budget *budget);

/** When the oldest eighth of its samples ends, or 0. */
uint32_t
history_eighth_ms(struct window *window);

/** Needs the rows but not the lock, and counts what is left in `kept`. */
void
history_drop_rows(struct window *window, struct budget *budget,
		  uint32_t time_ms, struct report *kept);

/** Follows that. Times begin anew, so that they never outgrow 32 bits. */
void
history_begin_at(struct window *window, uint32_t time_ms,
		 const struct report *kept);
