/* Who holds the Lua heap, as a profile. Any thread. */
#pragma once

#include "session/query.h"

/**
 * Adds every live object of the attached VM to a new profile, under its
 * shortest path. Fails with EBUSY if that would pause the host for too long.
 */
int
retained_take(const struct query *query, struct profile *profile,
	      struct error *error);
