/* The figures that only the host's own Lua API tells. Any thread. */
#pragma once

#include "analysis/profile/memory_figures.h"
#include "session/sampler/target.h"

/** Asks anew, and adds that answer if it comes in time, or else the last. */
void
host_figures_add(struct memory_figures *figures, const struct target *target,
		 int64_t timeout_ns);
