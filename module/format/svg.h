/* A flame graph as a picture with no script, for a ticket. Any thread. */
#pragma once

#include "profile/profile.h"

void
svg_write(const struct profile *profile, struct buffer *out);
