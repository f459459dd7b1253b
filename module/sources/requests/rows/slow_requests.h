/*
 * What is particular to the window on slow requests. It gathers the samples of
 * every request, since any may turn out slow, and drops those of the quick ones
 * once they have ended. Under the store's lock.
 */
#pragma once

#include "session/store/store.h"

/** Among the `own` options of its start. */
enum { REQUESTS_SLOWER_THAN_NS, REQUESTS_KEEP };

/** The time of one request in one stack. */
struct request_row {
	/** With no counts. Its time is the number of the request's entry. */
	struct window_sample key;
	int64_t elapsed_ns;
};

struct request_entry {
	uint64_t request;
	/** On CLOCK_MONOTONIC, as estimated from the samples. */
	int64_t began_ns, ended_ns;
	/** Its place in the order in which requests turned out slow, or 0. */
	uint32_t serial;
};

enum { BUSY_SPELLS_MAX = 16 };

/** What a window on slow requests has besides its rows. */
struct request_log {
	int64_t slower_than_ns;
	uint32_t keep;
	/** One in so many quick requests is kept too, or with 0 none. */
	uint32_t quick_stride;
	struct table entries;
	/** How many entries the last pruning left, and how many were slow. */
	uint32_t pruned_count, slow_count;
	/** The latest times in which one request had the thread, by source. */
	struct busy_spell {
		uint64_t request;
		int64_t from_ns, to_ns;
		struct record_frame frame;
	} spells[SOURCE_WAITS + 1][BUSY_SPELLS_MAX];
	uint8_t latest_spells[SOURCE_WAITS + 1];
};

static inline struct request_log *
request_log(const struct window *window)
{
	return (struct request_log *)window->state;
}

/* These two are its kind's. */

void
requests_add(struct store *store, struct window *window,
	     struct window_sample sample, enum record_source source,
	     const struct sample_record *record);

/** Gives up the quick ones that have ended. */
void
requests_prune(struct store *store, struct window *window);

static inline const struct request_entry *
request_entry(const struct window *window, uint32_t number)
{
	return table_row(&request_log(window)->entries, number);
}

/** Whether it is among the latest slow ones. */
bool
request_is_listed(const struct window *window,
		  const struct request_entry *entry);

/** Whether it is listed, or is a quick one that stands for the rest. */
bool
request_is_kept(const struct window *window, const struct request_entry *entry);

/** Requests that were last seen before this time have ended. */
int64_t
requests_horizon(const struct store *store, const struct window *window);

/** Unique by chance among all runs, and exact in a double. */
uint64_t
request_id(const struct window *window, const struct request_entry *entry);
