/* Counts where all tasks are parked now. Any thread, also while the VM is
 * stuck. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

/** Fills a new profile with one count for each task. */
int
census_take(struct profile *profile, struct error *error);
