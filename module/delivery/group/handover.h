/*
 * What a member that exits leaves in the group's directory, under `departed`:
 *
 *   profiles/, history/, heap/, requests/   a segment for each of its profiles
 *   jit/       a segment without samples, with the compiler's report as a note
 *   running    what the group was sampling
 *
 * A segment's times are the group's (see times.h), its `run` is the profile's
 * id, and its `level` the seconds for which it is kept. The server's thread.
 */
#pragma once

#include "analysis/archive/segments.h"
#include "delivery/group/directory.h"

enum { HANDOVER_PATH_MAX = 64 };

/** These follow the kinds of profiles. */
enum { HANDOVER_JIT = KIND_COUNT, HANDOVER_KIND_COUNT };

/** Has a job write the segments, and call `wake` after that. */
void
handover_begin(const struct group *group, void (*wake)(void));

bool
handover_is_unfinished(void);

/**
 * Until when an exit should wait for it: long while it works, and briefly for
 * the disk. It changes as the job goes on. Any thread.
 */
int64_t
handover_deadline(void);

/** For those who join when no member is left to ask. */
void
handover_save_running(const struct group *group);

/** NULL unless a member has left just now. */
json_t *
handover_load_running(const struct group *group);

/** The directory of a kind that is handed over. Any thread. */
const char *
handover_path(const struct group *group, int kind,
	      char path[HANDOVER_PATH_MAX]);

/**
 * Lists those of a kind, the latest first, and removes those that are too old.
 * `path` must last as long as the list, which is to be destroyed. False if they
 * have been removed before their time.
 */
bool
handover_list(const struct group *group, int kind, char path[HANDOVER_PATH_MAX],
	      struct segments *segments);

/** Brings the group's page up to date with the files. */
void
handover_survey(const struct group *group);

/** For what begins anew. */
void
handover_discard(const struct group *group, int kind);

void
handover_after_fork(void);
