/* The view `retained`, of the VM that is attached. Any thread. */
#pragma once

#include "session/query.h"

/** Fills a new profile with every live Lua object, under its path. */
int
retained_take(const struct query *query, struct profile *profile,
	      struct error *error);
