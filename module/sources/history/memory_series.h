/* The figures of memory that go with the latest history. Any thread. */
#pragma once

#include "analysis/profile/memory_figures.h"

/** Adds a point to the running history, if one is due. */
void
memory_series_upkeep(void);

/**
 * Those of a span, by the wall clock of a report that has this `stepped_ns`.
 * NULL for no memory. Takes the store's lock.
 */
json_t *
memory_series_points(int64_t stepped_ns, int64_t from_ns, int64_t to_ns);
