/*
 * The answers that a process gives for itself and for its group alike. The
 * server's thread.
 */
#pragma once

#include "delivery/http/request.h"
#include "session/query.h"
#include "session/start_options.h"

/** The query of a route, with the route's own view unless one is given. */
int
request_query(const struct request *request, struct query *query,
	      struct error *error);

/** For a route that starts a profile. A scrape gets its default length. */
int
request_start_options(const struct request *request,
		      struct start_options *start, struct error *error);

/** For a stack dump. */
int
request_wants_json(const struct request *request, bool *is_json,
		   struct error *error);

/** As HTTP shows it, with a URL for each format. NULL for no memory. */
json_t *
report_with_downloads(const struct report *report);

/** Writes the profile as the query asks. */
int
reply_profile(struct reply *reply, const struct query *query,
	      struct profile *profile, struct error *error);

/** A collector's file goes ahead of downloads. */
enum job_queue
query_queue(const struct request *request, const struct query *query);
