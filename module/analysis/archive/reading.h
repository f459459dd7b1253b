/* Answers queries from a directory of segments. Any thread. */
#pragma once

#include "analysis/archive/segments.h"

/** Which segments are wanted, and how much of them. */
struct selection {
	const char *directory;
	int64_t from_ns, to_ns;
	/** With `is_own_only`, none of other processes. Never of these pids. */
	bool is_own_only;
	const json_t *other_members;
	/** The caller's run up to now, unless its number is 0. */
	struct segment own;
	/** From this time on, the memory has the samples of that run. */
	int64_t own_end_ns;
	/** Otherwise a disk that has stalled fails the query with ETIMEDOUT. */
	bool waits_for_ever;
	/** Is told what a list lacks, or is NULL. */
	struct report *warnings;
};

/**
 * Adds the samples to a profile, which may be new. Those of other processes get
 * the label `worker`. A gap, or a segment that cannot be read, costs a warning.
 */
int
archive_add_samples(const struct selection *selection, bool keeps_times,
		    struct profile *profile, struct error *error);

/** Adds the samples of a slow request of another run, or with 0 of all. */
int
archive_add_requests(const struct selection *selection, uint64_t id,
		     struct profile *profile, struct error *error);

/** An array of figures of memory. NULL on failure. */
json_t *
archive_memory(const struct selection *selection, struct error *error);

/** Likewise for the slow requests of other runs. */
json_t *
archive_request_list(const struct selection *selection, struct error *error);

/** The span of all segments, selected or not. ENOENT if there is none. */
int
archive_span(const struct selection *selection, int64_t *from_ns,
	     int64_t *to_ns, struct error *error);
