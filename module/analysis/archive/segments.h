/*
 * A directory of segments: pprof files, each with a span of one process's
 * samples. A history with `dir` has one, and a group one for each kind. Several
 * processes may share it, and take no lock to read or add. Any thread.
 *
 * Order, identity and age rest on the directory's steady time, which goes on
 * through a step of the wall clock, and from one run to the next. A segment's
 * shift is how far the wall clock is ahead of it. Only a listing turns steady
 * times back into those of the wall clock.
 */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "analysis/profile/profile.h"
#include "base/error.h"
#include "base/util.h"

/** The slow requests of each run are a segment in this subdirectory. */
#define REQUESTS_DIRECTORY "/requests"

/* What a segment may have in its notes. The first is always there. */
#define NOTE_REPORT "report"
#define NOTE_MEMORY "memory"
#define NOTE_REQUESTS "requests"
#define NOTE_JIT "jit"
/** Its process has left a later profile of the kind. */
#define NOTE_SUPERSEDED "superseded"

enum { ARCHIVE_PATH_MAX = PATH_MAX - 128 };

/** Of the wall clock. It is empty unless it ends after its start. */
struct time_span {
	int64_t from_ns, to_ns;
};

/** All but `size` and `wanted` is in the file's name. */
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
	/** An empty file, which marks a span that could not be written. */
	bool is_lost;
	uint64_t size;
	/** That of the times above, and of those in the file and its name. */
	int64_t shift_ns, written_shift_ns;
	/** A reader leaves out its other samples. At first it is all time. */
	struct time_span wanted;
};

static inline bool
segment_reaches(const struct segment *segment, struct time_span span)
{
	return segment->to_ns > span.from_ns && segment->from_ns < span.to_ns;
}

static inline int64_t
segment_steady_from(const struct segment *segment)
{
	return segment->from_ns - segment->shift_ns;
}

static inline int64_t
segment_steady_to(const struct segment *segment)
{
	return segment->to_ns - segment->shift_ns;
}

static inline bool
segment_is_of_run(const struct segment *segment, const struct segment *other)
{
	return segment->run == other->run && segment->pid == other->pid;
}

/**
 * The present in a segment's steady time, by whichever clock makes it younger.
 * `own` is the caller's run, which ends now.
 */
static inline int64_t
segment_steady_now(const struct segment *segment, const struct segment *own)
{
	return own->to_ns - MAX(own->shift_ns, segment->shift_ns);
}

/** By run, and then by time. */
struct segments {
	const char *directory;
	struct segment *all;
	size_t count;
};

/**
 * `own` is the span of the caller's run up to now, or NULL. A directory that is
 * not there has none. Destroy the list in either case.
 */
int
segments_list(struct segments *segments, const char *directory,
	      const struct segment *own, struct error *error);

/** The shift with which a run that begins now follows all of these. */
int64_t
segments_next_shift(const struct segments *segments, int64_t now_ns);

void
segments_sort_latest_first(struct segments *segments);

/** Sets the sizes, and removes what killed writers have left half done. */
void
segments_measure(struct segments *segments);

void
segments_destroy(struct segments *segments);

/**
 * Adds the version and the report to the profile's notes, an object. One that
 * `replaces` others is synced, so they may go once this succeeds.
 */
int
segment_write(const char *directory, const struct segment *segment,
	      struct profile *profile, bool replaces, struct error *error);

/** Makes the file of one that `is_lost`, which a full disk may still allow. */
void
segment_mark_lost(const char *directory, const struct segment *segment);

/** Fills a new profile, with its notes. ENOENT if the file has gone. */
int
segment_read(const char *directory, const struct segment *segment,
	     struct profile *profile, struct error *error);

/** Reads only the file's start, or gives NULL. Times follow the segment's. */
json_t *
segment_notes(const char *directory, const struct segment *segment,
	      struct error *error);

void
segment_remove(const char *directory, const struct segment *segment);
