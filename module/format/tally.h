/* Adds up equal samples, for formats that hold no times. Any thread. */
#pragma once

#include "profile/profile.h"

struct tally_key {
	uint32_t stack;
	uint16_t trace;
	uint16_t state;
};

struct tally {
	struct tally_key key;
	uint64_t count;
};

/**
 * A table of `struct tally` in order of first sight, for the caller to clear.
 * When memory runs out it is incomplete, and `out` is marked failed.
 */
struct table
tally_samples(const struct profile *profile, struct buffer *out);
