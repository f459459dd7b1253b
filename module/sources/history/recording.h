/*
 * Writes the running history to its directory, or at an exit to the group's. A
 * query takes from the store what that still has, and from this run's segments
 * only what is older. Spans begin and end on whole milliseconds, so each sample
 * is on one side. In a group, every member answers for its own pid, and the one
 * that was asked also for all processes that have ended. Any thread.
 */
#pragma once

#include "analysis/archive/reading.h"
#include "session/query.h"
#include "session/start_options.h"
#include "session/store/store.h"

/**
 * Makes the directory, and checks it; NULL on failure. One that has stalled is
 * accepted after a second, so hold no lock.
 */
struct recording *
recording_new(const struct start_options *options, struct error *error);

/**
 * Under the session's lock, for each history that starts or resumes. The
 * recording, which may be NULL, is one of the window's readers, and frees
 * itself after its end.
 */
void
recording_start(struct recording *recording, struct window *history);

/** For one that was never started, or NULL. Hold no lock. */
void
recording_delete(struct recording *recording);

/** Under the session's lock: has the rest of a history written soon. */
void
recording_end(void);

bool
recording_is_unfinished(void);

/** For the end of the host, which a slow disk holds up only briefly. */
void
recording_wait(void);

/** Makes a span of a dead server's directory that of the latest history. */
void
recording_adopt(const char *directory, int64_t from_ns, int64_t to_ns);

/** What the query means in the latest history's directory. */
struct disk_query {
	struct selection selection;
	char directory[PATH_MAX];
	/** As in the report of the history. */
	int64_t stepped_ns;
};

/** False if there is no directory. */
bool
recording_select(const struct query *query, enum profile_kind kind,
		 struct disk_query *disk);

/** The memory has this run from `time_ns` on, by the clock of that report. */
void
disk_query_end_at(struct disk_query *disk, const struct report *report,
		  int64_t time_ns);

/* These two fill a new profile and its notes, unless there is a directory. */

bool
recording_hand_over_history(const struct query *query, struct profile *profile);

bool
recording_hand_over_requests(const struct query *query,
			     struct profile *profile);

void
recording_after_fork(void);
