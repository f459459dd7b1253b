/* The figures of memory over time. Any thread. */
#pragma once

#include "session/query.h"

/** Adds a point to the running history, if one is due. The worker. */
void
memory_upkeep(void);

/** The history's points in the query's range. NULL on failure. */
json_t *
memory_history(const struct query *query, struct error *error);
