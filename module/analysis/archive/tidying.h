/* Keeps a directory of segments small. Any thread. */
#pragma once

#include "analysis/archive/segments.h"

struct archive_limits {
	int64_t keep_ns;
	uint64_t max_bytes;
};

/**
 * Merges and thins segments by their age, whoever wrote them, and then removes
 * the oldest. Does nothing while another process is at it. `own` is the span of
 * the caller's run up to now.
 */
int
archive_tidy(const char *directory, struct archive_limits limits,
	     const struct segment *own, struct error *error);
