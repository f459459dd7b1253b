/* Adds the text of the sampled lines to a profile. Reads files; any thread. */
#pragma once

#include "analysis/profile/profile.h"

/** Only for a profile of this process, and if the user has allowed it. */
void
profile_add_source_lines(struct profile *profile);
