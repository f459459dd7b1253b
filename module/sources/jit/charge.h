/* Gives each interpreted sample to the site that is to blame. Any thread. */
#pragma once

#include "analysis/profile/profile.h"
#include "sources/jit/sites.h"

/** In the profile's counts. */
struct charges {
	/** All that ran on the CPU; those with a Lua frame; those in exits, but
	 * for stitches. */
	uint64_t total, in_lua, in_exits;
	/** By row of the table. */
	uint64_t counts[SITE_COUNT];
	/** Likewise: the profile's function in which the site starts, or 0. */
	uint32_t functions[SITE_COUNT];
};

/** Adds to `charges`. Returns false if memory ran out. */
bool
charge_samples(const struct site_table *table, const struct profile *profile,
	       struct charges *charges);
