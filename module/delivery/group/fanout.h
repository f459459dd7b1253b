/*
 * Passes a request on to a group's members, and sorts their answers. Each
 * member runs the same routes twice: on the public port for all, and on its
 * private socket for itself. The server's thread.
 */
#pragma once

#include "delivery/group/client.h"
#include "delivery/group/departed.h"
#include "delivery/http/request.h"

struct fanout {
	struct group_client client;
	/**
	 * The reports of the answers, and then those of the departed; id 0
	 * where one does not count.
	 */
	struct report *reports;
	int report_count;
	/** Only its warnings: who did not answer, and who refused. */
	struct report notes;
	/** Set by fanout_merge_reports(). */
	struct report merged;
	/** Set if anything is wanted of the departed. */
	struct query query;
	struct departed departed;
	/** What was sent. Owned. */
	json_t *options;
	struct {
		/** 0 for any other request. */
		int64_t ends_at;
		/** When another member was last seen, by one that lingers. */
		int64_t had_company_at;
		/** The group's `join_count` at the last look for newcomers. */
		uint32_t seen_joins;
		bool is_cut_short;
	} scrape;
	request_step *then;
};

/**
 * Sends `options`, which it takes over, to the members that the request names,
 * and goes on with `then`, for which the request's state is the fanout.
 * `duration_ns` is how long the route itself waits. If no member succeeds, the
 * first refusal is the error. See `struct departed` for `kind` and `note`.
 */
int
fanout_with_departed(struct request *request, json_t *options,
		     int64_t duration_ns, int kind, const char *note,
		     request_step *then, struct error *error);

/** For what only living members have. */
static inline int
fanout_begin(struct request *request, json_t *options, int64_t duration_ns,
	     request_step *then, struct error *error)
{
	return fanout_with_departed(request, options, duration_ns, 0, NULL,
				    then, error);
}

/**
 * Makes it a scrape, which takes in those that join meanwhile. A connection
 * with TLS cannot be passed on, so it also keeps an exiting worker alive.
 */
void
fanout_follow(struct request *request, int64_t duration_ns);

/** Ends its wait early, and that of the members, which wait for the clock. */
void
fanout_hurry(struct request *request);

/** The pids of all living members; none if the request names one. */
json_t *
fanout_members(const struct request *request);

/**
 * Takes over the options, and adds that this member is the one which answers
 * for processes that have ended, from the history's directory.
 */
json_t *
fanout_with_reader(const struct request *request, json_t *options);

/** Merges the reports of the one profile that is meant, with the notes. */
int
fanout_merge_reports(struct fanout *fanout, const struct request *request,
		     struct error *error);

/**
 * The JSON of those that succeeded, with arrays joined, and then the notes of
 * the departed. NULL for no memory.
 */
json_t *
fanout_bodies(const struct fanout *fanout);

static inline bool
member_succeeded(const struct member_answer *answer)
{
	return answer->status == HTTP_OK;
}

/** Why it did not, in words. */
void
member_failure(const struct member_answer *answer, struct error *error);
