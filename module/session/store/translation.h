/* The one way from a window's rows to a profile value. Any thread. */
#pragma once

#include "session/store/history.h"
#include "session/store/store.h"

struct translation {
	struct store *store;
	struct profile *profile;
	/** The profile's ids by the store's; of a native frame, its first. */
	uint32_t *stacks, *functions, *labels;
	/** The rows that are wanted. */
	const struct window *window;
	uint32_t first, end;
	struct window_range range;
	/** The tables as they were then. */
	uint32_t stack_count, frame_count, label_count;
	/** Replaces taking each row of the range as it is. Under the lock. */
	bool (*is_wanted)(const struct translation *translation,
			  const struct window_sample *row);
	void (*add)(struct translation *translation,
		    const struct window_sample *row, uint32_t number,
		    struct profile_sample sample);
	void *context;
	uint32_t steps;
};

/** Takes the lock, and fixes what the export will hold. It wants all rows. */
struct translation
translation_begin(struct store *store, struct window *window,
		  struct profile *profile);

/** Fills the profile, and lets go of the lock. */
int
translation_finish(struct translation *translation, struct error *error);
