/* Makes one profile of several, or of a part of one. Any thread. */
#pragma once

#include "analysis/profile/profile.h"
#include "base/error.h"

/** A key and a value. With a NULL key it is no label. */
struct label_text {
	const char *key, *value;
	/** As a tag, it gives way to a value that a sample has already. */
	bool is_default;
};

/**
 * Adds the samples and the report of `part`, with `tag` on each sample. Stacks
 * merge by name, and counts take the finer interval. The first part gives a
 * new profile its settings; a part that measures something else is refused.
 */
int
profile_merge(struct profile *profile, const struct profile *part,
	      struct label_text tag, struct error *error);

/**
 * Keeps only the samples with the label; an empty value keeps those without the
 * key. The report's counters then tell of what is kept.
 */
void
profile_filter(struct profile *profile, struct label_text label);

/**
 * Keeps only the samples from `from_ns` up to `to_ns`, since the Unix epoch,
 * and makes the report that of this span. Its CPU time is then an estimate.
 */
void
profile_cut(struct profile *profile, int64_t from_ns, int64_t to_ns);

/**
 * Makes the profile start at an earlier time, and rounds the times of its
 * samples down to steps from there.
 */
void
profile_rebase(struct profile *profile, int64_t started_ns, uint32_t step_ms);
