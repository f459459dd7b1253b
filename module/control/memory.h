/* Where the memory of the process is. Any thread. */
#pragma once

#include "control/query.h"

/** Fills a new profile with every live Lua object, under its path. */
int
retained_take(const struct query *query, struct profile *profile,
	      struct error *error);
