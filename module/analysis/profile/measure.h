/* What a profile's counts can be of: a row for each. Any thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/** No real count is larger, and sums of such stay exact in JavaScript. */
#define COUNT_MAX (UINT64_C(1) << 40)
#define BYTES_MAX (UINT64_C(1) << 53)

enum profile_clock {
	PROFILE_CLOCK_CPU,
	PROFILE_CLOCK_WALL,
	/** The elapsed time of requests, running or parked. */
	PROFILE_CLOCK_REQUEST,
	PROFILE_CLOCK_COUNT
};

/** What a sample's count means: intervals, or else bytes. */
enum profile_measure {
	MEASURE_TIME,
	MEASURE_ALLOCATED,
	MEASURE_LIVE,
	/** Live bytes from malloc(). */
	MEASURE_NATIVE,
	/** Bytes of the Lua heap by who holds them. */
	MEASURE_RETAINED,
	MEASURE_COUNT
};

struct clock_facts {
	/** As options and files have it, and as messages do. */
	const char *name, *title;
	/** It goes on while the thread is off the CPU. */
	bool counts_waits;
	/** It runs for each request, not for each thread. */
	bool is_per_request;
};

/** Go's sample types for memory, in the order of struct profile_memory. */
enum memory_type {
	MEMORY_TYPE_ALLOCATED = 1,
	MEMORY_TYPE_LIVE = 3,
	MEMORY_TYPE_COUNT
};

struct measure_facts {
	/** Measures with one title are views of the same samples. */
	const char *name, *title;
	const char *unit;
	uint64_t count_max;
	/** Each sample has a struct profile_memory, and counts that of it. */
	bool is_memory;
	enum memory_type type;
	/** The name in a pprof file, where Go's types do not tell it. */
	const char *pprof_view;
};

extern const struct clock_facts profile_clocks[PROFILE_CLOCK_COUNT];
extern const struct measure_facts profile_measures[MEASURE_COUNT];

/** The CPU clock for a name that is no clock's. */
enum profile_clock
clock_by_name(const char *name);

/** Time for a name that is no measure's. */
enum profile_measure
measure_by_name(const char *name);
