/* What each route does. The server's thread, or the worker. */
#include "delivery/server/routes.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "analysis/format/read.h"
#include "base/json_text.h"
#include "base/memory.h"
#include "base/util.h"
#include "delivery/group/merge.h"
#include "delivery/group/running.h"
#include "delivery/http/profile_reply.h"
#include "session/interfaces/subject.h"
#include "session/profiler.h"
#include "session/symbols/status.h"
#include "sources/diagnosis/diagnose.h"
#include "sources/history/past.h"
#include "sources/memory/memory.h"
#include "sources/metrics.h"

static int
answer_start(struct request *request, struct reply *reply, struct error *error)
{
	struct start_options start;
	struct report report;
	if (request_start_options(request, &start, error) != 0 ||
	    profiler_prepare_resume(&start, error) != 0 ||
	    profiler_start(&start, &report, error) != 0)
		return -1;
	if (request->group_start != NULL)
		group_running_note(start.origin, request->values,
				   request->group_start);
	return reply_json(reply, report_with_downloads(&report), error);
}

static int
answer_stop(struct request *request, struct reply *reply, struct error *error)
{
	struct query query;
	struct report report;
	if (request_query(request, &query, error) != 0 ||
	    profiler_stop(&query, &report, error) != 0)
		return -1;
	return reply_json(reply, report_with_downloads(&report), error);
}

static int
answer_report(struct request *request, struct reply *reply, struct error *error)
{
	struct query query;
	struct report report;
	if (request_query(request, &query, error) != 0 ||
	    profiler_report(&query, &report, error) != 0)
		return -1;
	return reply_json(reply, report_with_downloads(&report), error);
}

static int
answer_list(struct request *request, struct reply *reply, struct error *error)
{
	(void)request;
	return reply_json(reply, profiler_list(report_with_downloads), error);
}

static int
answer_requests(struct request *request, struct reply *reply,
		struct error *error)
{
	struct query query;
	if (request_query(request, &query, error) != 0)
		return -1;
	query.warnings = &reply->report;
	json_t *list = past_list_requests(&query, error);
	return list != NULL ? reply_json(reply, list, error) : -1;
}

static int
answer_workers(struct request *request, struct reply *reply,
	       struct error *error)
{
	(void)request;
	struct report report;
	if (profiler_report(&(struct query){0}, &report, error) != 0)
		return -1;
	return reply_json(reply,
			  json_with_item(json_array(), report_to_json(&report)),
			  error);
}

static int
answer_download(struct request *request, struct reply *reply,
		struct error *error)
{
	struct query query;
	if (request_query(request, &query, error) != 0)
		return -1;
	reply->format = query.format;
	return profiler_export(&query, &reply->body, &reply->report, error);
}

static int
answer_memory(struct request *request, struct reply *reply, struct error *error)
{
	(void)request;
	struct memory_figures figures;
	memory_measure(&figures);
	return reply_json(reply, memory_figures_to_json(&figures), error);
}

static int
answer_memory_history(struct request *request, struct reply *reply,
		      struct error *error)
{
	struct query query;
	if (request_query(request, &query, error) != 0)
		return -1;
	query.warnings = &reply->report;
	json_t *points = memory_history(&query, error);
	return points != NULL ? reply_json(reply, points, error) : -1;
}

/** Not a job, since the worker may be busy with an export for seconds. */
static int
answer_metrics(struct request *request, struct reply *reply,
	       struct error *error)
{
	if (request->settings->is_for_members)
		return member_answer_metrics(request, reply, error);
	struct metrics metrics;
	metrics_measure(&metrics);
	reply->content_type = CONTENT_TYPE_METRICS;
	metrics_write(&reply->body, &metrics, 1);
	return reply->body.failed ? error_out_of_memory(error) : 0;
}

static int
answer_open(struct request *request, struct reply *reply, struct error *error)
{
	if (request->body.failed)
		return memory_refusal(error);
	struct profile profile;
	profile_create(&profile);
	int status =
		profile_read(buffer_text(&request->body), request->body.size,
			     READ_SIZE_MAX, &profile, error);
	buffer_destroy(&request->body);
	if (status == 0)
		status = reply_profile(
			reply, &(struct query){.format = &format_viewer_data},
			&profile, error);
	profile_destroy(&profile);
	return status;
}

static int
answer_stack(struct request *request, struct reply *reply, struct error *error)
{
	bool is_json;
	if (request_wants_json(request, &is_json, error) != 0)
		return -1;
	reply->content_type = is_json ? CONTENT_TYPE_JSON : CONTENT_TYPE_TEXT;
	return subject->write_stacks(is_json, &reply->body, error);
}

static int
answer_symbols(struct request *request, struct reply *reply,
	       struct error *error)
{
	(void)request;
	return reply_json(reply, symbol_status_list(), error);
}

static int
answer_running(struct request *request, struct reply *reply,
	       struct error *error)
{
	(void)request;
	return reply_json(reply, group_running_list(), error);
}

/* clang-format off */
#define DOWNLOAD answer_download, group_answer_download, .queue = JOB_EXPORT

/* A retry shares the lock on calls onto the VM's thread with a stack dump. */
#define JIT_ACTION group_answer_jit, .queue = JOB_BACKTRACE, .acts = true

static const struct route routes[] = {
	{"/profile/start", NULL, answer_start, group_answer_start, ORIGIN_HTTP, .acts = true},
	{"/profile/stop", OPTIONS("id"), answer_stop, group_answer_report, ORIGIN_HTTP, .acts = true},
	{"/profile/report", OPTIONS("id"), answer_report, group_answer_report, .origin = ORIGIN_HTTP},
	{"/profile/download", OPTIONS(QUERY_OPTIONS, "id", "view"), DOWNLOAD, .origin = ORIGIN_HTTP},
	{"/profile/list", OPTIONS(NULL), answer_list, .group_answer = group_answer_list},
	{"/profile/workers", OPTIONS(NULL), answer_workers, .group_answer = group_answer_workers},
	{"/profile/stack", OPTIONS("format"), answer_stack, group_answer_stack, .queue = JOB_BACKTRACE,
	 .acts = true},
	{"/profile/symbols", OPTIONS(NULL), answer_symbols, .queue = JOB_EXPORT},
	{"/profile/open", NULL, answer_open, .queue = JOB_EXPORT, .acts = true, .takes_file = true},
	{"/profile/memory", OPTIONS(NULL), answer_memory, group_answer_memory, .queue = JOB_SCRAPE},
	{"/profile/memory/history", OPTIONS("from", "to"), answer_memory_history, group_answer_memory_history,
	 ORIGIN_HISTORY, .queue = JOB_EXPORT},
	{"/profile/requests", OPTIONS(NULL), answer_requests, group_answer_requests, .queue = JOB_SCRAPE},
	{"/profile/jit/start", OPTIONS(NULL), jit_answer_start, JIT_ACTION},
	{"/profile/jit/stop", OPTIONS(NULL), jit_answer_stop, JIT_ACTION},
	{"/profile/jit/retry", OPTIONS("file", "line"), jit_answer_retry, JIT_ACTION},
	{"/profile/jit", OPTIONS(NULL), jit_answer_report, group_answer_jit, .queue = JOB_EXPORT},
	{"/profile/diagnosis", OPTIONS(DIAGNOSIS_OPTIONS), diagnosis_answer, group_answer_diagnosis, ORIGIN_HISTORY,
	 .acts = true},
	{"/profile/diagnosis/download", OPTIONS(QUERY_OPTIONS, "id", "part", "view"), diagnosis_answer_download,
	 group_answer_download, ORIGIN_SCRAPE, .queue = JOB_EXPORT},
	{"/metrics", OPTIONS(NULL), answer_metrics, .group_answer = group_answer_metrics},
	{PPROF_PATH "/goroutine", OPTIONS(QUERY_OPTIONS), DOWNLOAD, .origin = ORIGIN_PARKED},
	{PPROF_PATH, OPTIONS("debug"), pprof_answer_index, .is_static = true},
	{PPROF_PATH "/", OPTIONS("debug"), pprof_answer_index, .is_static = true},
	{PPROF_PATH "/profile", NULL, pprof_answer_cpu, group_answer_scrape, ORIGIN_SCRAPE, .acts = true},
	/* Go's `gc` needs no doing, since the live view leaves garbage out. */
	{PPROF_PATH "/heap", OPTIONS(QUERY_OPTIONS, "seconds", "gc"), pprof_answer_heap, group_answer_download,
	 ORIGIN_HEAP, .view = MEASURE_LIVE},
	{PPROF_PATH "/allocs", OPTIONS(QUERY_OPTIONS, "seconds", "gc"), pprof_answer_heap, group_answer_download,
	 ORIGIN_HEAP, .view = MEASURE_ALLOCATED},
	{GROUP_RUNNING_PATH, OPTIONS(NULL), answer_running, .is_for_members = true},
};
/* clang-format on */

/** Each kind with a name has these, unless the table above has its own. */
static struct kind_route {
	struct route route;
	char path[64];
} kind_routes[KIND_COUNT][3];

static void
add_route(struct kind_route *added, enum profile_kind kind, const char *suffix,
	  struct route route)
{
	snprintf(added->path, sizeof(added->path), "/profile/%s%s",
		 kinds[kind]->name, suffix != NULL ? suffix : "");
	added->route = route;
	added->route.path = added->path;
	added->route.origin = (enum profile_origin)kind;
}

static void
add_kind_routes(void)
{
	static const char *const none[] = {NULL};
	for (int i = 0; i < KIND_COUNT; i++) {
		const struct kind *kind = kinds[i];
		if (kind->name != NULL && kind->query_options != NULL)
			add_route(&kind_routes[i][0], i, kind->download_suffix,
				  (struct route){NULL, kind->query_options,
						 DOWNLOAD});
		if (kind->name == NULL || kind->options == NULL)
			continue;
		add_route(&kind_routes[i][1], i, "/start",
			  (struct route){NULL, NULL, answer_start,
					 group_answer_start, .acts = true});
		add_route(&kind_routes[i][2], i, "/stop",
			  (struct route){NULL, none, answer_stop,
					 group_answer_report, .acts = true});
	}
}

const struct route *
route_find(const char *path)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, add_kind_routes);
	for (size_t i = 0; i < lengthof(routes); i++) {
		if (strcmp(routes[i].path, path) == 0)
			return &routes[i];
	}
	for (int kind = 0; kind < KIND_COUNT; kind++) {
		for (size_t i = 0; i < lengthof(kind_routes[0]); i++) {
			const struct route *route = &kind_routes[kind][i].route;
			if (route->path != NULL &&
			    strcmp(route->path, path) == 0)
				return route;
		}
	}
	return NULL;
}
