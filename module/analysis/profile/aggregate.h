/* Adds up equal samples, for formats poorer than a profile. Any thread. */
#pragma once

#include "analysis/profile/profile.h"

/** What keeps samples apart, besides their stacks. */
enum {
	AGGREGATE_BY_STATES = 1,
	AGGREGATE_BY_LABELS = 2,
	AGGREGATE_BY_TIMES = 4
};

struct aggregate_key {
	uint32_t stack, labels, time_ms;
	uint16_t trace;
	uint16_t state;
};

struct aggregate {
	struct aggregate_key key;
	uint64_t count;
};

/** The row for a profile of memory. */
struct memory_aggregate {
	struct aggregate aggregate;
	struct profile_memory memory;
};

/** So that a large profile is not held twice over. */
enum { AGGREGATES_MAX = 3 << 16 };

/**
 * Adds up the samples from `next` on, and moves it past them: all of memory,
 * and of time as many as give AGGREGATES_MAX rows. Returns a table of either
 * kind of row in order of first sight, for the caller to clear. Running out of
 * memory skips the rest, and sets `failed`.
 */
struct table
aggregate_samples(const struct profile *profile, unsigned distinctions,
		  uint32_t *next, bool *failed);

typedef void
aggregate_visitor(void *context, const struct aggregate *aggregate);

/** Visits all rows. In a large profile, a key may come more than once. */
void
aggregates_visit(const struct profile *profile, unsigned distinctions,
		 aggregate_visitor *visit, void *context, bool *failed);

/** Leaves at most `limit` distinct samples, the same total, and a warning. */
void
profile_thin(struct profile *profile, uint32_t limit, bool keeps_times);
