/*
 * Passes a request on to a group's members, and sorts their answers. The
 * server's thread.
 */
#pragma once

#include "group/client.h"
#include "http/request.h"

struct fanout {
	struct group_client client;
	/**
	 * By answer, the report that came with it; id 0 where it does not
	 * count.
	 */
	struct report *reports;
	/** Only its warnings: who did not answer, and who refused. */
	struct report notes;
	/** Set by fanout_merge_reports(). */
	struct report merged;
	request_step *then;
};

/**
 * Sends `options`, which it takes over, to the members that the request names,
 * and goes on with `then`, for which the request's state is the fanout.
 * `duration_ns` is how long the route itself waits. If no member succeeds, the
 * first refusal is the error.
 */
int
fanout_begin(struct request *request, json_t *options, int64_t duration_ns,
	     request_step *then, struct error *error);

/** The pids of all living members; none if the request names one. */
json_t *
fanout_members(const struct request *request);

/**
 * Takes over the options, and adds that this member is the one which answers
 * for processes that have ended, from the history's directory.
 */
json_t *
fanout_with_reader(const struct request *request, json_t *options);

/**
 * Reads the reports, and merges those of the one profile that is meant, with
 * the notes.
 */
int
fanout_merge_reports(struct fanout *fanout, const struct request *request,
		     struct error *error);

static inline bool
member_succeeded(const struct member_answer *answer)
{
	return answer->status == HTTP_OK;
}

/** Why it did not, in words. */
void
member_failure(const struct member_answer *answer, struct error *error);
