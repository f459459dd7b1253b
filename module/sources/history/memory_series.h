/*
 * The figures of memory that go with the latest history. Any thread; each call
 * takes the store's lock.
 */
#pragma once

#include "analysis/profile/memory_figures.h"
#include "session/store/store.h"

bool
memory_series_is_due(struct store *store);

void
memory_series_add(struct store *store, const struct memory_figures *point);

/** Those of a span, as an array. NULL for no memory. */
json_t *
memory_series_points(struct store *store, int64_t from_ns, int64_t to_ns);

/** Likewise by the wall clock of a report that has this `stepped_ns`. */
json_t *
memory_series_points_as_of(struct store *store, int64_t stepped_ns,
			   int64_t from_ns, int64_t to_ns);
