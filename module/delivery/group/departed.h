/*
 * Answers in place of the members that have exited, from what they have handed
 * over. A member writes that before it withdraws, and it is read only once the
 * living have answered, so each sample counts once. The server's thread.
 */
#pragma once

#include "delivery/group/client.h"
#include "session/query.h"

/** Which answers of the departed a route needs. */
enum departed_part {
	DEPARTED_NONE,
	/** The report of the profile that the query means. */
	DEPARTED_PROFILE,
	DEPARTED_LIST,
	DEPARTED_REQUESTS,
	DEPARTED_MEMORY,
	DEPARTED_JIT,
};

struct departed {
	const struct group *group;
	enum departed_part part;
	/** Its label belongs to the options that were sent. */
	struct query query;
	/** The pids of all who have left something, wanted or not. */
	json_t *pids;
	/** What makes the times of their segments those of the wall clock. */
	int64_t step_ns;
};

/** Appends the answers, the latest first, and returns how many. Warns of what
 * is left out. */
int
departed_answer(struct departed *departed, struct group_client *client,
		struct report *warnings);

bool
departed_has(const struct departed *departed, pid_t pid);

/** Fills a new profile with what the query wants of an answer. Any thread. */
int
departed_read(const struct departed *departed,
	      const struct member_answer *answer, struct profile *profile,
	      struct error *error);
