/* Turns a window into a profile value, while sampling goes on. Any thread. */
#pragma once

#include "session/store/store.h"

/** How much of a window has been read. All zeroes is its start. */
struct window_mark {
	uint32_t sample_count;
	uint64_t lost[SAMPLE_STATE_COUNT];
};

/**
 * Fills a new profile with the window's samples from `mark` on, and moves the
 * mark. The caller is one of the window's readers, and does not hold the lock.
 * Running out of memory marks the profile failed.
 */
int
store_export(struct store *store, struct window *window,
	     struct window_mark *mark, struct profile *profile,
	     struct error *error);

/** See history_select(), and window_steady_ns(). */
struct history_span {
	int64_t from_ns, to_ns;
	bool is_steady;
};

/** Likewise for a span of the history. */
int
store_export_span(struct store *store, struct window *window,
		  struct history_span span, struct profile *profile,
		  struct error *error);
