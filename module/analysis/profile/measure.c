/* The tables of clocks and measures. Any thread. */
#include "analysis/profile/measure.h"

#include <string.h>

const struct clock_facts profile_clocks[PROFILE_CLOCK_COUNT] = {
	{"cpu", "CPU time", .counts_waits = false},
	{"wall", "wall time", .counts_waits = true},
	{"request", "request time", .counts_waits = true,
	 .is_per_request = true},
};

const struct measure_facts profile_measures[MEASURE_COUNT] = {
	{"time", "time", "samples", COUNT_MAX, .is_memory = false},
	{"allocated", "memory", "bytes", BYTES_MAX, true,
	 .type = MEMORY_TYPE_ALLOCATED},
	{"live", "memory", "bytes", BYTES_MAX, true, .type = MEMORY_TYPE_LIVE},
	{"native", "native memory", "bytes", BYTES_MAX, true, MEMORY_TYPE_LIVE,
	 "native"},
	{"retained", "retained memory", "bytes", BYTES_MAX, true,
	 MEMORY_TYPE_LIVE, "retained"},
};

enum profile_clock
clock_by_name(const char *name)
{
	int row = PROFILE_CLOCK_COUNT - 1;
	while (row > 0 && strcmp(name, profile_clocks[row].name) != 0)
		row--;
	return row;
}

enum profile_measure
measure_by_name(const char *name)
{
	int row = MEASURE_COUNT - 1;
	while (row > 0 && strcmp(name, profile_measures[row].name) != 0)
		row--;
	return row;
}
