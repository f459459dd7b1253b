/* Where the memory of the process is, and has been. Any thread. */
#pragma once

#include "analysis/profile/memory_figures.h"
#include "session/sampler/target.h"

/** A host's own figures are the last that it gave, if it is busy. */
void
memory_measure(struct memory_figures *figures);

/** The same, waiting for neither the host nor the session's lock. */
void
memory_glance(struct memory_figures *figures, struct target target);

/** As in struct subject, for this process. */
void
memory_measure_own(struct memory_figures *figures, const struct target *given,
		   bool is_glance);

/** Asks the host's Lua API, and adds its answer if in time, or the last. */
void
host_figures_add(struct memory_figures *figures, const struct target *target,
		 int64_t timeout_ns);
