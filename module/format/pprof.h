/* The gzipped protocol buffer that pprof reads. Any thread. */
#pragma once

#include "profile/profile.h"

void
pprof_write(const struct profile *profile, struct buffer *out);
