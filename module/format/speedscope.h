/* The JSON that speedscope reads. Any thread. */
#pragma once

#include "profile/profile.h"

void
speedscope_write(const struct profile *profile, struct buffer *out);
