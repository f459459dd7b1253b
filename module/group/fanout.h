/*
 * Passes a request on to a group's members, and sorts their answers. A
 * connection's thread.
 */
#pragma once

#include "group/client.h"
#include "server/routes.h"

struct fanout {
	struct group_client client;
	/**
	 * By answer, the report that came with it; id 0 where it does not
	 * count.
	 */
	struct report *reports;
	/** Only its warnings: who did not answer, and who refused. */
	struct report notes;
};

/**
 * Sends `options`, which it takes over, to the members that the request names.
 * `duration_ns` is how long the route itself waits. If none succeeds, the first
 * refusal is the error. Destroy the fanout in either case.
 */
int
fanout_run(struct fanout *fanout, const struct request *request,
	   struct reply *reply, json_t *options, int64_t duration_ns,
	   struct error *error);

/**
 * Reads the reports, and merges those of the one profile that is meant, with
 * the notes.
 */
int
fanout_merge_reports(struct fanout *fanout, const struct request *request,
		     struct report *merged, struct error *error);

void
fanout_destroy(struct fanout *fanout);

static inline bool
member_succeeded(const struct member_answer *answer)
{
	return answer->status == MHD_HTTP_OK;
}

/** Why it did not, in words. */
void
member_failure(const struct member_answer *answer, struct error *error);
