/* How much memory of each kind a process has. A plain value; any thread. */
#pragma once

#include <jansson.h>
#include <stdint.h>

enum memory_kind {
	MEMORY_RSS,
	MEMORY_LUA_HEAP,
	MEMORY_MALLOC,
	MEMORY_MCODE,
	MEMORY_LJPROF,
	/* Only a host that has these tells them. */
	MEMORY_MEMTX,
	MEMORY_VINYL,
	MEMORY_RUNTIME,
	MEMORY_KIND_COUNT
};

extern const char *const memory_kind_names[MEMORY_KIND_COUNT];

struct memory_figures {
	/** Since the Unix epoch. */
	int64_t time_ns;
	int pid;
	/** The kinds before this one are known. */
	int kind_count;
	uint64_t bytes[MEMORY_KIND_COUNT];
};

/** The bytes by kind. NULL for no memory. */
json_t *
memory_figures_to_json(const struct memory_figures *figures);

/** The same with `time` and `pid`, as a point of the history. */
json_t *
memory_point_to_json(const struct memory_figures *figures);

/** The reverse of either. */
void
memory_figures_from_json(const json_t *json, struct memory_figures *figures);

/**
 * Takes over an array, and appends the points of another from one time up to
 * another, but only one in each step.
 */
json_t *
memory_points_add(json_t *points, const json_t *more, int64_t from_ns,
		  int64_t to_ns, int64_t step_ns);
