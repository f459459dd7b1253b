/*
 * Between requests and answers on one side, and profiles on the other. The
 * server's thread.
 */
#include "delivery/http/profile_reply.h"

#include <errno.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/json_text.h"
#include "base/text.h"
#include "base/util.h"

int
request_query(const struct request *request, struct query *query,
	      struct error *error)
{
	const struct route *route = request->route;
	if (query_parse(request_options(request), kind_of_origin(route->origin),
			query, error) != 0)
		return -1;
	if (query->view == MEASURE_TIME)
		query->view = route->view;
	/* In a group, one member reads what processes that have ended left. */
	query->is_own_only =
		request->worker != 0 ||
		(request->settings->is_for_members &&
		 json_integer_value(json_object_get(request->group_start,
						    "reader")) != getpid());
	query->other_members = json_object_get(request->group_start, "members");
	query->shows_source = request->settings->shows_source;
	query->is_for_collectors = text_starts_with(route->path, PPROF_PATH) &&
				   query->format == formats &&
				   !request->settings->is_for_members;
	double seconds = 0;
	if (route->origin == ORIGIN_HEAP &&
	    option_duration(request_options(request), "seconds", NS_PER_SECOND,
			    0.001, SCRAPE_SECONDS_MAX, &seconds, error) != 0)
		return -1;
	query->difference_ns = __builtin_llround(seconds * NS_PER_SECOND);
	return 0;
}

/** Only a host that has misc.sysprof has this. */
extern const char luaM_sysprof_start __attribute__((weak));

/** Its walk of the stack can crash the host, so a stranger may not ask for it.
 */
static int
check_engine(const struct settings *settings, const struct start_options *start,
	     struct error *error)
{
	if (start->engine != ENGINE_SYSPROF || start->mode == MODE_COUNTERS ||
	    &luaM_sysprof_start == NULL || settings->token != NULL ||
	    settings->is_for_members)
		return 0;
	return error_set(error, EINVAL,
			 "engine 'sysprof' can crash the host as it takes a "
			 "stack, so over "
			 "HTTP it needs mode D or a server with a token; or "
			 "leave out 'engine'");
}

int
request_start_options(const struct request *request,
		      struct start_options *start, struct error *error)
{
	struct options options = request_options(request);
	if (json_object_get(options.values, "dir") != NULL)
		return error_set(error, EINVAL,
				 "option 'dir' is never accepted over HTTP; "
				 "give it to ljprof.history.start()");
	if (json_object_get(options.values, "path") != NULL)
		return error_set(error, EINVAL,
				 "option 'path' is never accepted over HTTP; "
				 "use /profile/download");
	if (start_options_parse(options, request->route->origin, start,
				error) != 0 ||
	    check_engine(request->settings, start, error) != 0)
		return -1;
	start->id =
		json_integer_value(json_object_get(request->group_start, "id"));
	return 0;
}

int
request_wants_json(const struct request *request, bool *is_json,
		   struct error *error)
{
	static const char *const text_or_json[] = {"text", "json"};
	int choice = 0;
	int status =
		option_choice(request_options(request), "format", text_or_json,
			      lengthof(text_or_json), &choice, error);
	*is_json = choice == 1;
	return status;
}

static json_t *
download_url(const struct report *report, const char *format)
{
	const struct kind *kind = kinds[kind_of_origin(report->origin)];
	if (kind->name != NULL)
		return json_sprintf("/profile/%s%s?format=%s", kind->name,
				    kind->download_suffix != NULL
					    ? kind->download_suffix
					    : "",
				    format);
	return json_sprintf("/profile/download?format=%s&id=%u", format,
			    report->id);
}

json_t *
report_with_downloads(const struct report *report)
{
	json_t *urls = json_object();
	for (const struct format *at = formats; at->name != NULL; at++)
		urls = json_with(urls, at->name,
				 download_url(report, at->name));
	return json_with(report_to_json(report), "downloads", urls);
}

int
reply_profile(struct reply *reply, const struct query *query,
	      struct profile *profile, struct error *error)
{
	reply->format = query->format;
	return query_write(query, profile, &reply->body, &reply->report, error);
}

enum job_queue
query_queue(const struct request *request, const struct query *query)
{
	bool is_compact = query->format == formats ||
			  query->format == &format_timed_pprof;
	return is_compact && text_starts_with(request->route->path, PPROF_PATH)
		       ? JOB_SCRAPE
		       : JOB_EXPORT;
}
