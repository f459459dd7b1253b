/*
 * The group's archive, in `departed` of its directory. A member that exits
 * writes there, and only then withdraws:
 *
 *   KIND/      a segment for each of its profiles of that kind
 *   running    what the group was sampling
 *
 * A segment's `run` is the profile's id, and its `level` the seconds for which
 * it is kept. The server's thread.
 */
#pragma once

#include "analysis/archive/segments.h"
#include "delivery/group/directory.h"
#include "session/profiler.h"

enum { HANDOVER_PATH_MAX = 96 };

/** Has an I/O thread write the segments, and call `wake` after that. */
void
handover_begin(struct group *group, void (*wake)(void));

bool
handover_is_unfinished(const struct group *group);

/**
 * Until when an exit should wait for it: long while it works, and briefly for
 * the disk. It moves on with the work.
 */
int64_t
handover_deadline(const struct group *group);

/** Leaves the thread to finish by itself. */
void
handover_end(struct group *group);

/** For those who join when no member is left to ask. */
void
handover_save_running(const struct group *group);

/** NULL unless a member has left just now. */
json_t *
handover_load_running(const struct group *group);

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
