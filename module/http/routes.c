/* What each route does. A connection's thread, which never waits for Lua. */
#include "http/routes.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/json_text.h"
#include "base/util.h"
#include "control/profiler.h"
#include "format/read.h"
#include "format/viewer_data.h"
#include "http/connections.h"
#include "native/diagnosis.h"
#include "profile/source_lines.h"

enum { SCRAPE_SECONDS_DEFAULT = 30, SCRAPE_SECONDS_MAX = 3600 };

static int
read_id(const struct request *request, uint32_t *id, struct error *error)
{
	int64_t value = PROFILE_LATEST;
	int status = option_integer(request_options(request), "id", 0,
				    UINT32_MAX, &value, error);
	*id = value;
	return status;
}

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

static const struct format viewer_data = {.name = "viewer's data",
					  .write = viewer_data_write};

/** Only the page shows source, so only its formats get any. */
static int export(const struct request *request, uint32_t id,
		  const struct format *format, struct buffer *out,
		  struct report *report, struct error *error)
{
	if (!request->shows_source ||
	    (format != &viewer_data && strcmp(format->name, "html") != 0))
		return profiler_export(id, format, out, report, error);
	struct profile profile;
	profile_create(&profile);
	int status = profiler_snapshot(id, &profile, error);
	if (status == 0) {
		profile_add_source_lines(&profile);
		status = format_write(format, &profile, out, error);
	}
	*report = profile.report;
	profile_destroy(&profile);
	return status;
}

static int
reply_file(const struct request *request, struct reply *reply, uint32_t id,
	   const struct format *format, struct error *error)
{
	struct report report;
	if (export(request, id, format, &reply->body, &report, error) != 0)
		return -1;
	reply->content_type = format->content_type;
	snprintf(reply->file_name, sizeof(reply->file_name), "ljprof-%d-%u%s",
		 report.pid, report.id, format->extensions[0]);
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
	uint32_t id;
	struct report report;
	if (read_id(request, &id, error) != 0 ||
	    profiler_stop(id, &report, error) != 0)
		return -1;
	return reply_report(reply, &report, error);
}

static int
answer_report(struct request *request, struct reply *reply, struct error *error)
{
	uint32_t id;
	struct report report;
	if (read_id(request, &id, error) != 0 ||
	    profiler_report(id, &report, error) != 0)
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
	uint32_t id;
	const char *name = NULL;
	if (read_id(request, &id, error) != 0 ||
	    option_string(request_options(request), "format", &name, error) !=
		    0)
		return -1;
	const struct format *format = format_by_name(name, error);
	return format != NULL ? reply_file(request, reply, id, format, error)
			      : -1;
}

static int
answer_data(struct request *request, struct reply *reply, struct error *error)
{
	uint32_t id;
	struct report report;
	reply->content_type = CONTENT_TYPE_JSON;
	if (read_id(request, &id, error) != 0)
		return -1;
	return export(request, id, &viewer_data, &reply->body, &report, error);
}

/** The file's names are the client's, so no source is read for them. */
static int
answer_open(struct request *request, struct reply *reply, struct error *error)
{
	if (request->body.failed)
		return error_out_of_memory(error);
	struct profile profile;
	profile_create(&profile);
	int status = profile_read(buffer_text(&request->body),
				  request->body.size, &profile, error);
	buffer_destroy(&request->body);
	if (status == 0)
		status = format_write(&viewer_data, &profile, &reply->body,
				      error);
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
	struct start_options start;
	if (option_number(options, "seconds", 0.001, SCRAPE_SECONDS_MAX,
			  &seconds, error) != 0 ||
	    start_options_parse(options, ORIGIN_SCRAPE, &start, error) != 0)
		return -1;
	start.duration_ns = __builtin_llround(seconds * NS_PER_SECOND);
	struct report report;
	if (profiler_start(&start, &report, error) != 0)
		return -1;
	uint32_t id = report.id;
	bool has_left = connection_wait_for_hangup(
		socket_of(request->connection), start.duration_ns);
	/* By now the window has usually closed by itself. */
	if (profiler_stop(id, &report, error) != 0 && error->code != ESRCH)
		return -1;
	if (has_left)
		return error_set(error, ECONNABORTED,
				 "the connection closed during the profile");
	return reply_file(request, reply, id, format_by_name("pprof", error),
			  error);
}

#define OPTIONS(...) ((const char *const[]){__VA_ARGS__, NULL})

static const struct route routes[] = {
	{"/profile/start", true, false, NULL, answer_start},
	{"/profile/stop", true, false, OPTIONS("id"), answer_stop},
	{"/profile/report", false, false, OPTIONS("id"), answer_report},
	{"/profile/list", false, false, OPTIONS(NULL), answer_list},
	{"/profile/download", false, false, OPTIONS("format", "id"),
	 answer_download},
	{"/profile/data", false, false, OPTIONS("id"), answer_data},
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
