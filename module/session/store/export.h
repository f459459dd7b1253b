/* Turns a window into a profile value, while sampling goes on. Any thread. */
#pragma once

#include "session/store/heap_sites.h"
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

/** Likewise for the sites of malloc(), which no other export has. */
int
store_export_native(struct store *store, struct window *window,
		    struct profile *profile, struct error *error);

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

/** For memory_free(), or NULL. The caller is a reader, without the lock. */
struct heap_mark *
store_mark_heap(struct store *store, struct window *window);

/** Like store_export(), for the change of the heap since the mark. */
int
store_export_change(struct store *store, struct window *window,
		    const struct heap_mark *since, struct profile *profile,
		    struct error *error);

/** In place of an id: all, each with its own as a label. */
#define REQUESTS_TAGGED UINT64_MAX

/** The slow request with that id, or with 0 all that are kept. */
int
store_export_requests(struct store *store, struct window *window, uint64_t id,
		      struct profile *profile, struct error *error);
