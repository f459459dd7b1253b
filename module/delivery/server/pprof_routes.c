/* Answers scrapes, which may wait for some seconds. */
#include "delivery/server/routes.h"

#include <errno.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/text.h"
#include "base/util.h"
#include "delivery/http/profile_reply.h"
#include "session/profiler.h"
#include "sources/heap/heap.h"

int
pprof_answer_index(struct request *request, struct reply *reply,
		   struct error *error)
{
	(void)error;
	static const struct {
		const char *name, *content;
	} profiles[] = {
		{"profile",
		 "CPU time of the coming <code>seconds</code>, 30 by default"},
		{"goroutine", "where each fiber or request is parked now"},
		{"heap", "live memory, after <code>ljprof.heap.start()</code>; "
			 "with <code>seconds</code>, its change"},
		{"allocs", "the same file, opening on all that was allocated"},
	};
	bool has_slash = text_ends_with(request->path, "/");
	reply->content_type = "text/html; charset=utf-8";
	buffer_puts(&reply->body,
		    "<!doctype html>\n<html lang=\"en\">\n<title>" PPROF_PATH
		    "/</title>\n<p>Profiles for <code>go tool "
		    "pprof</code>:\n<ul>\n");
	for (size_t i = 0; i < lengthof(profiles); i++)
		buffer_printf(&reply->body, "<li><a href=\"%s%s\">%s</a>: %s\n",
			      has_slash ? "" : "pprof/", profiles[i].name,
			      profiles[i].name, profiles[i].content);
	buffer_printf(&reply->body,
		      "</ul>\n<p><a href=\"%s\">The viewer</a> draws them.\n",
		      has_slash ? "../../" : "../");
	return 0;
}

static void
release_scrape(void *state)
{
	struct query *query = state;
	if (query->id != PROFILE_LATEST)
		profiler_release_scrape(query->id);
	memory_free((void *)query->since);
	free(query);
}

/** The request owns it. NULL on failure. */
static struct query *
begin_scrape(struct request *request, struct error *error)
{
	struct query *query = calloc(1, sizeof(*query));
	if (query == NULL) {
		error_out_of_memory(error);
		return NULL;
	}
	if (request_query(request, query, error) != 0) {
		free(query);
		return NULL;
	}
	request->state = query;
	request->release = release_scrape;
	return query;
}

static int
export_scrape(struct request *request, struct reply *reply, struct error *error)
{
	const struct query *query = request->state;
	reply->format = query->format;
	return profiler_export(query, &reply->body, &reply->report, error);
}

static int
end_wait(struct request *request, struct reply *reply, struct error *error)
{
	(void)reply;
	/* A worker that is about to exit still gives what it has. */
	if (request->has_lost_client ||
	    (request->is_server_closing && !request->settings->is_for_members))
		return error_set(error, ECONNABORTED,
				 "the connection closed during the profile");
	return request_queue(request, query_queue(request, request->state),
			     export_scrape);
}

static int
stop_sampling(struct request *request, struct reply *reply, struct error *error)
{
	/* By now the window has usually closed by itself. */
	struct report report;
	if (profiler_stop(request->state, &report, error) != 0 &&
	    error->code != ESRCH)
		return -1;
	return end_wait(request, reply, error);
}

int
pprof_answer_cpu(struct request *request, struct reply *reply,
		 struct error *error)
{
	(void)reply;
	struct start_options start;
	struct report report;
	if (request_start_options(request, &start, error) != 0)
		return -1;
	struct query *query = begin_scrape(request, error);
	if (query == NULL || profiler_start(&start, &report, error) != 0)
		return -1;
	query->id = report.id;
	request->is_interruptible = true;
	return request_wait(request, -1, deadline_in(start.duration_ns),
			    stop_sampling);
}

int
pprof_answer_heap(struct request *request, struct reply *reply,
		  struct error *error)
{
	struct query *query = begin_scrape(request, error);
	if (query == NULL)
		return -1;
	if (query->difference_ns == 0)
		return end_wait(request, reply, error);
	if (!memory_has_room(work_memory.limit / 4))
		return memory_refusal(error);
	query->since = heap_mark(NULL, error);
	if (query->since == NULL)
		return -1;
	request->is_interruptible = true;
	return request_wait(request, -1, deadline_in(query->difference_ns),
			    end_wait);
}
