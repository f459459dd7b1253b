/* The figures that Prometheus scrapes. A plain value; any thread. */
#pragma once

#include "analysis/profile/memory_figures.h"
#include "base/buffer.h"
#include "reading/vm/state.h"

#define CONTENT_TYPE_METRICS "text/plain; version=0.0.4; charset=utf-8"

enum { COUNTER_FLUSH_CAUSES = 4 };

/**
 * Times are in nanoseconds. Add only at the end: members of different versions
 * exchange these by number, and a group's directory keeps them so.
 */
enum counter {
	/** One for each enum vm_state, with the unknown one. */
	COUNTER_CPU,
	COUNTER_BLOCKED = COUNTER_CPU + VM_STATE_COUNT + 1,
	COUNTER_IDLE,
	COUNTER_THREAD_CPU,
	COUNTER_OWN_CPU,
	COUNTER_SAMPLES,
	COUNTER_DROPPED,
	COUNTER_SLOW_REQUESTS,
	COUNTER_ABORTS,
	/** One for each enum flush_cause. */
	COUNTER_FLUSHES,
	COUNTER_COUNT = COUNTER_FLUSHES + COUNTER_FLUSH_CAUSES
};

/** What has to run for some of the counters to move. */
enum feed { FEED_CPU, FEED_WAITS, FEED_REQUESTS, FEED_JIT, FEED_COUNT };

struct metrics {
	/** The pid in a group, or else 0. */
	int worker;
	/** A member that has not answered has no figures. */
	bool is_silent;
	uint64_t counters[COUNTER_COUNT];
	bool is_running[FEED_COUNT];
	struct memory_figures memory;
};

/** For another member. NULL for no memory. */
json_t *
metrics_to_json(const struct metrics *metrics);

void
metrics_from_json(const json_t *json, struct metrics *metrics);

/** Appends those of some processes, in Prometheus's text format. */
void
metrics_write(struct buffer *out, const struct metrics *processes, int count);

/** Appends the counters of a whole group, under names of their own. */
void
metrics_write_group(struct buffer *out, const uint64_t totals[COUNTER_COUNT]);
