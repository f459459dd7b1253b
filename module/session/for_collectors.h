/* Fits a profile to what Pyroscope and Parca accept. Any thread. */
#pragma once

#include "analysis/profile/profile.h"

/** `is_difference` tells a heap's change from its state. */
void
profile_fit_for_collectors(struct profile *profile, bool is_difference);

/** How many distinct samples keep the file within their limits. */
uint32_t
profile_collectors_limit(const struct profile *profile);
