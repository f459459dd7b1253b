/* The gzipped protocol buffer that pprof reads. Any thread. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

void
pprof_write(const struct profile *profile, struct buffer *out);

/** Keeps the time of each sample, as a label, so that nothing is lost. */
void
pprof_write_timed(const struct profile *profile, struct buffer *out);

/** Adds the samples of an unpacked file to a new profile. */
int
pprof_read(const void *bytes, size_t size, struct profile *profile,
	   struct error *error);
