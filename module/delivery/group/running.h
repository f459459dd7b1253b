/*
 * Remembers the profiles that were started for a whole group, so that a worker
 * which joins later takes part in them. Times are the group's. The server's
 * thread.
 */
#pragma once

#include "analysis/profile/report.h"

#define GROUP_RUNNING_PATH "/group/running"

/** `group_start` has `id`, `started_ns`, and the first `members` by pid. */
void
group_running_note(enum profile_origin origin, const json_t *options,
		   const json_t *group_start);

/** The first members of that profile, or NULL. */
const json_t *
group_running_members(uint32_t id);

/**
 * What another process needs to start those that still run, and the `settings`
 * of all that can be resumed. NULL for no memory.
 */
json_t *
group_running_list(void);

/** Starts them here, where none of their kind is running. */
void
group_running_adopt(const json_t *running, int64_t now_ns);

void
group_running_after_fork(void);
