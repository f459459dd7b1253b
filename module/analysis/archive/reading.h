/*
 * Reads a directory of segments: a history's, or what the exited members of a
 * group have left. A caller lists the segments, says how much of each it wants,
 * and then takes their samples or their notes. Any thread.
 */
#pragma once

#include "analysis/archive/segments.h"

struct reading {
	/** The samples of other processes get the label `worker`. In a group,
	 * whose segments are all of exited workers, it is 0. */
	pid_t reader;
	/** Of slow requests: the id of one, or 0 for all. */
	uint64_t request;
	/** Of memory. MEASURE_TIME leaves it as it is. */
	enum profile_measure view;
	bool keeps_times;
	/** If it is set, times are rounded to steps from its start. */
	struct time_span whole;
	/** A segment that has gone is then a failure, with ENOENT. */
	bool may_try_again;
	/** For each segment. With 0, the work memory bounds them together. */
	uint32_t samples_max;
	/** Leaves out those with the note NOTE_SUPERSEDED. */
	bool is_latest_only;
	/** Is warned of what is missing, or cannot be read. */
	struct report *losses;
};

/** Thins and labels a profile of that process, and adds it to another. */
int
archive_merge_part(const struct reading *reading, pid_t pid,
		   struct profile *part, struct profile *profile,
		   struct error *error);

/** Adds the wanted samples to a profile, which may be new. */
int
archive_merge(const struct segments *segments, const struct reading *reading,
	      struct profile *profile, struct error *error);

/**
 * An array of the notes with that name, in which arrays are joined; NULL for no
 * memory. Segments that give none leave the list.
 */
json_t *
archive_noted(struct segments *segments, const struct reading *reading,
	      const char *name);

/** What is wanted of a history's directory. */
struct selection {
	const char *directory;
	int64_t from_ns, to_ns;
	/** Its segments are slow requests, with neither gaps nor times. */
	bool is_of_requests;
	/** With `is_own_only`, none of other processes. Never of these pids. */
	bool is_own_only;
	const json_t *other_members;
	/** The caller's run up to now, unless its number is 0. */
	struct segment own;
	/** From this time on, the memory has the samples of that run. */
	int64_t own_end_ns;
	struct reading reading;
};

/** The latest first. Returns the count of gaps, or -1. Destroy the list. */
int
archive_select(const struct selection *selection, struct segments *segments,
	       struct error *error);

/** Selects and merges into a new profile, whose settings may be set. */
int
archive_read(const struct selection *selection, struct profile *profile,
	     struct error *error);

/** From the earliest wanted time to the latest, of a list that has any. */
struct time_span
archive_span(const struct segments *segments);
