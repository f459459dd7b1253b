/* Counts where all tasks are parked now. Any thread, also while the VM is
 * stuck. */
#pragma once

#include "session/query.h"

/** Fills a new profile with one count for each task. */
int
census_take(const struct query *query, struct profile *profile,
	    struct error *error);
