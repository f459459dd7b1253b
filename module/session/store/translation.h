/* The one way from a window's rows to a profile value. Any thread. */
#pragma once

#include "session/store/heap_sites.h"
#include "session/store/history.h"
#include "session/store/store.h"

struct translation {
	struct store *store;
	struct profile *profile;
	/**
	 * By the store's ids, the profile's. A native frame gives its first.
	 */
	uint32_t *stacks, *functions, *labels;
	/** The rows that are wanted. */
	const struct window *window;
	uint32_t first, end;
	struct window_range range;
	/** The tables as they were then. */
	uint32_t stack_count, frame_count, label_count;
	/** The report lacks the counts of the rows. */
	bool is_span;
	/** What to subtract from the sites, or NULL. */
	const struct heap_mark *since;
	/** Of slow requests: by the number of an entry, whether it is wanted.
	 */
	const bool *requests;
	bool tags_requests;
	int64_t remainder_ns;
	uint32_t steps;
};

/** Takes the lock, and fixes what the export will hold. It wants all rows. */
struct translation
translation_begin(struct store *store, struct window *window,
		  struct profile *profile);

/** Fills the profile, and lets go of the lock. */
int
translation_finish(struct translation *translation, struct error *error);
