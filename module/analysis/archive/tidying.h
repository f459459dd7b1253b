/* Keeps a directory of segments small. Any thread. */
#pragma once

#include "analysis/archive/segments.h"

struct archive_limits {
	/** With 0, each segment is kept for the seconds in its `level`. */
	int64_t keep_ns;
	uint64_t max_bytes;
	/** 0 is no limit. */
	size_t max_count;
};

/**
 * Removes the oldest from the disk and from the list, and puts the latest
 * first. Sizes count if they are measured. Returns the bytes that are left.
 */
uint64_t
archive_prune(struct segments *segments, const struct segment *own,
	      struct archive_limits limits, bool has_gaps);

/**
 * Merges and thins segments by their age, whoever wrote them, and then removes
 * the oldest. Does nothing while another process is at it. `own` is the span of
 * the caller's run up to now.
 */
int
archive_tidy(const char *directory, struct archive_limits limits,
	     const struct segment *own, struct error *error);
