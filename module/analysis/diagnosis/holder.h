/* Compares two snapshots of the retained heap. Any thread. */
#pragma once

#include "analysis/profile/profile.h"

/**
 * Appends the longest path that holds half of the growth, as `app.cache >
 * upvalue sessions`. Running out of memory fails the buffer.
 */
void
holder_describe(const struct profile *before, const struct profile *after,
		struct buffer *out);
