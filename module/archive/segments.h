/*
 * A directory of segments: pprof files, each with a span of one process's
 * history. Several processes may share it, and take no lock to read or add.
 * Any thread.
 */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "base/error.h"
#include "profile/profile.h"

/** The slow requests of each run are a segment in this subdirectory. */
#define REQUESTS_DIRECTORY "/requests"

enum { ARCHIVE_PATH_MAX = PATH_MAX - 128 };

/** All but its size is in the file's name. */
struct segment {
	/** Since the Unix epoch, in whole milliseconds, and without the end. */
	int64_t from_ns, to_ns;
	pid_t pid;
	/** Tells one start of a history from all others. */
	uint32_t run;
	/** How often it has been merged. */
	uint32_t level;
	/** A merged one has its samples too, and it is about to be removed. */
	bool is_replaced;
	uint64_t size;
};

/** By run, and then by time. */
struct segments {
	const char *directory;
	struct segment *all;
	size_t count;
};

/** A directory that is not there has none. Destroy the list in either case. */
int
segments_list(struct segments *segments, const char *directory,
	      struct error *error);

void
segments_sort_latest_first(struct segments *segments);

/** Sets the sizes, and removes what killed writers have left half done. */
void
segments_measure(struct segments *segments);

void
segments_destroy(struct segments *segments);

/** Takes over `notes`, an object, and adds the version and the report to it. */
int
segment_write(const char *directory, const struct segment *segment,
	      struct profile *profile, json_t *notes, struct error *error);

/** Fills a new profile, with its notes. ENOENT if the file has gone. */
int
segment_read(const char *directory, const struct segment *segment,
	     struct profile *profile, struct error *error);

/** Reads only the start of the file. NULL on failure. */
json_t *
segment_notes(const char *directory, const struct segment *segment,
	      struct error *error);

void
segment_remove(const char *directory, const struct segment *segment);
