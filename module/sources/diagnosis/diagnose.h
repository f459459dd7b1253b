/*
 * A diagnosis as the front ends see it. Any thread. The error codes are those
 * of session/profiler.h. Each result is for diagnosis_conclude().
 */
#pragma once

#include "session/query.h"

#define DIAGNOSIS_OPTIONS "seconds", "snapshot", "max_pause", "id", "from", "to"

struct diagnosis_options {
	/** How long to watch; 0 reads the profile that the query names. */
	int64_t duration_ns;
	bool takes_snapshots;
	struct query query;
};

/** The caller checks the names of the options. */
int
diagnosis_options_parse(struct options options,
			struct diagnosis_options *parsed, struct error *error);

/** Examines a kept profile, or a window of the history. NULL on failure. */
json_t *
diagnose_kept(const struct query *query, struct error *error);
