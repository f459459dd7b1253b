/* What each route does. A connection's thread, which never waits for Lua. */
#include "http/routes.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/json_text.h"
#include "base/util.h"
#include "control/profiler.h"
#include "format/read.h"
#include "http/connections.h"
#include "native/diagnosis.h"
#include "profile/source_lines.h"

enum { SCRAPE_SECONDS_DEFAULT = 30, SCRAPE_SECONDS_MAX = 3600 };

/** Takes over the report, and returns it with a URL for each format. */
static json_t *
with_downloads(json_t *report)
{
	json_int_t id = json_integer_value(json_object_get(report, "id"));
	json_t *urls = json_object();
	for (const struct format *at = formats; at->name != NULL; at++)
		urls = json_with(urls, at->name,
				 json_sprintf("/profile/download?format=%s&id="
					      "%" JSON_INTEGER_FORMAT,
					      at->name, id));
	return json_with(report, "downloads", urls);
}

static int
reply_report(struct reply *reply, const struct report *report,
	     struct error *error)
{
	return reply_json(reply, with_downloads(report_to_json(report)), error);
}

/** Only the page shows source, so only its formats get any. */
static int
export_profile(const struct request *request, const struct query *query,
	       struct buffer *out, struct report *report, struct error *error)
{
	if (!request->shows_source ||
	    (query->format != &format_viewer_data &&
	     strcmp(query->format->name, "html") != 0))
		return profiler_export(query, out, report, error);
	struct profile profile;
	profile_create(&profile);
	int status = profiler_snapshot(query, &profile, error);
	if (status == 0) {
		profile_add_source_lines(&profile);
		status = query_write(query, &profile, out, error);
	}
	*report = profile.report;
	profile_destroy(&profile);
	return status;
}

static int
reply_file(const struct request *request, struct reply *reply,
	   const struct query *query, struct error *error)
{
	struct report report;
	if (export_profile(request, query, &reply->body, &report, error) != 0)
		return -1;
	reply->content_type = query->format->content_type;
	if (query->format->extensions[0] != NULL)
		snprintf(reply->file_name, sizeof(reply->file_name),
			 "ljprof-%d-%u%s", report.pid, report.id,
			 query->format->extensions[0]);
	return 0;
}

static int
answer_start(struct request *request, struct reply *reply, struct error *error)
{
	struct start_options start;
	struct report report;
	if (start_options_parse(request_options(request), ORIGIN_HTTP, &start,
				error) != 0 ||
	    profiler_start(&start, &report, error) != 0)
		return -1;
	return reply_report(reply, &report, error);
}

static int
answer_stop(struct request *request, struct reply *reply, struct error *error)
{
	struct query query;
	struct report report;
	if (query_parse(request_options(request), KIND_MANUAL, &query, error) !=
		    0 ||
	    profiler_stop(&query, &report, error) != 0)
		return -1;
	return reply_report(reply, &report, error);
}

static int
answer_report(struct request *request, struct reply *reply, struct error *error)
{
	struct query query;
	struct report report;
	if (query_parse(request_options(request), KIND_MANUAL, &query, error) !=
		    0 ||
	    profiler_report(&query, &report, error) != 0)
		return -1;
	return reply_report(reply, &report, error);
}

static int
answer_list(struct request *request, struct reply *reply, struct error *error)
{
	(void)request;
	json_t *reports = profiler_list();
	json_t *list = reports != NULL ? json_array() : NULL;
	for (size_t i = 0; i < json_array_size(reports); i++)
		list = json_with_item(
			list, with_downloads(
				      json_incref(json_array_get(reports, i))));
	json_decref(reports);
	return reply_json(reply, list, error);
}

static int
answer_download(struct request *request, struct reply *reply,
		struct error *error)
{
	struct query query;
	if (query_parse(request_options(request), KIND_MANUAL, &query, error) !=
	    0)
		return -1;
	return reply_file(request, reply, &query, error);
}

/** The file's names are the client's, so no source is read for them. */
static int
answer_open(struct request *request, struct reply *reply, struct error *error)
{
	if (request->body.failed)
		return error_out_of_memory(error);
	struct profile profile;
	profile_create(&profile);
	int status =
		profile_read(buffer_text(&request->body), request->body.size,
			     READ_SIZE_MAX, &profile, error);
	buffer_destroy(&request->body);
	if (status == 0)
		status = format_write(&format_viewer_data, &profile,
				      &reply->body, error);
	profile_destroy(&profile);
	reply->content_type = CONTENT_TYPE_JSON;
	return status;
}

static int
answer_stack(struct request *request, struct reply *reply, struct error *error)
{
	static const char *const text_or_json[] = {"text", "json"};
	int is_json = false;
	if (option_choice(request_options(request), "format", text_or_json,
			  lengthof(text_or_json), &is_json, error) != 0)
		return -1;
	reply->content_type = is_json ? CONTENT_TYPE_JSON : CONTENT_TYPE_TEXT;
	return profiler_stack(is_json, &reply->body, error);
}

static int
answer_symbols(struct request *request, struct reply *reply,
	       struct error *error)
{
	(void)request;
	return reply_json(reply, diagnose_loaded_objects(), error);
}

static int
answer_scrape(struct request *request, struct reply *reply, struct error *error)
{
	struct options options = request_options(request);
	double seconds = SCRAPE_SECONDS_DEFAULT;
	struct query query;
	struct start_options start;
	if (option_number(options, "seconds", 0.001, SCRAPE_SECONDS_MAX,
			  &seconds, error) != 0 ||
	    start_options_parse(options, ORIGIN_SCRAPE, &start, error) != 0 ||
	    query_parse(options, KIND_SCRAPE, &query, error) != 0)
		return -1;
	start.duration_ns = __builtin_llround(seconds * NS_PER_SECOND);
	struct report report;
	if (profiler_start(&start, &report, error) != 0)
		return -1;
	query.id = report.id;
	bool has_left = connection_wait_for_hangup(
		socket_of(request->connection), start.duration_ns);
	/* By now the window has usually closed by itself. */
	if (profiler_stop(&query, &report, error) != 0 && error->code != ESRCH)
		return -1;
	if (has_left)
		return error_set(error, ECONNABORTED,
				 "the connection closed during the profile");
	return reply_file(request, reply, &query, error);
}

#define OPTIONS(...) ((const char *const[]){__VA_ARGS__, NULL})

static const struct route routes[] = {
	{"/profile/start", true, false, NULL, answer_start},
	{"/profile/stop", true, false, OPTIONS("id"), answer_stop},
	{"/profile/report", false, false, OPTIONS("id"), answer_report},
	{"/profile/list", false, false, OPTIONS(NULL), answer_list},
	{"/profile/download", false, false,
	 OPTIONS(QUERY_OPTIONS, "id", "view"), answer_download},
	{"/profile/open", true, true, NULL, answer_open},
	{"/profile/stack", true, false, OPTIONS("format"), answer_stack},
	{"/profile/symbols", false, false, OPTIONS(NULL), answer_symbols},
	{"/debug/pprof/profile", true, false, NULL, answer_scrape},
};

const struct route *
route_find(const char *path)
{
	for (size_t i = 0; i < lengthof(routes); i++) {
		if (strcmp(routes[i].path, path) == 0)
			return &routes[i];
	}
	return NULL;
}
