/* Who holds the Lua heap, as a profile. Any thread. */
#pragma once

#include "analysis/profile/profile.h"
#include "base/error.h"
#include "reading/vm/layout.h"

/**
 * Adds every live object to a new profile, under its shortest path. Fails with
 * EBUSY if that would pause the host for longer than allowed.
 */
int
retained_profile(const struct vm *vm, int64_t max_pause_ns,
		 struct profile *profile, struct error *error);
