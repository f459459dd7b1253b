/* Where the memory of the process is, and has been. Any thread. */
#pragma once

#include "control/query.h"
#include "profile/memory_figures.h"

/** Fills a new profile with every live Lua object, under its path. */
int
retained_take(const struct query *query, struct profile *profile,
	      struct error *error);

/** A host's own figures are the last that it gave, if it is busy. */
void
memory_measure(struct memory_figures *figures);

/** Adds a point to the running history, if one is due. The worker. */
void
memory_upkeep(void);

/** Those that the memory has of a span. NULL for no memory. */
json_t *
memory_points(int64_t from_ns, int64_t to_ns);

/** The history's points in the query's range. NULL on failure. */
json_t *
memory_history(const struct query *query, struct error *error);
