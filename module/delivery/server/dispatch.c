/* Takes a request through its checks to an answer. The server's thread. */
#include "delivery/server/dispatch.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "analysis/format/read.h"
#include "base/text.h"
#include "delivery/group/directory.h"
#include "delivery/group/fanout.h"
#include "delivery/group/merge.h"
#include "delivery/http/access.h"
#include "delivery/http/loop.h"
#include "delivery/server/assets.h"
#include "delivery/server/routes.h"

static int
refuse(struct reply *reply, unsigned status)
{
	reply->status = status;
	return -1;
}

static int
check_method(const char *method, bool takes_head, bool takes_post,
	     struct reply *reply, struct error *error)
{
	if (strcmp(method, "GET") == 0 ||
	    (takes_head && strcmp(method, "HEAD") == 0) ||
	    (takes_post && strcmp(method, "POST") == 0))
		return 0;
	reply->allowed_methods = !takes_head   ? "GET, POST"
				 : !takes_post ? "GET, HEAD"
					       : "GET, HEAD, POST";
	error_set(error, EINVAL, "method %.20s is not allowed here; use %s",
		  method, reply->allowed_methods);
	return refuse(reply, HTTP_METHOD_NOT_ALLOWED);
}

/** NULL when there is no such file. */
static const struct asset *
asset_find(const char *path)
{
	for (const struct asset *asset = assets; asset->path != NULL; asset++) {
		if (strcmp(asset->path, path) == 0)
			return asset;
	}
	return NULL;
}

static int
answer_asset(const struct request *request, const struct asset *asset,
	     struct reply *reply, struct error *error)
{
	if (check_method(request->method, true, false, reply, error) != 0)
		return -1;
	reply->content_type = asset->content_type;
	buffer_append(&reply->body, asset->bytes, asset->size);
	return 0;
}

/** For this process alone, unless it is in a group. */
static int
run_route(struct request *request, struct reply *reply, struct error *error)
{
	const struct route *route = request->route;
	const struct group *group = request->settings->group;
	/* The history's directory has a slow request longer than its worker. */
	if (json_object_get(request->values, "request") != NULL &&
	    request->worker != 0 && request->worker != getpid() &&
	    (group == NULL || !group_has(group, request->worker)))
		request->worker = 0;
	bool is_other = request->worker != 0 && request->worker != getpid();
	if (group != NULL && route->group_answer != NULL)
		return route->group_answer(request, reply, error);
	if (group != NULL && is_other)
		return group_answer_one(request, reply, error);
	if (is_other)
		return error_set(
			error, ENOENT,
			"there is no worker %d; this server is in no group",
			request->worker);
	return route->queue != 0
		       ? request_queue(request, route->queue, route->answer)
		       : route->answer(request, reply, error);
}

static bool
wants_snapshot(const struct request *request)
{
	const char *view =
		json_string_value(json_object_get(request->values, "view"));
	return view != NULL &&
	       strcasecmp(view, profile_measures[MEASURE_RETAINED].name) == 0;
}

static int
check_route(const struct request *request, struct reply *reply,
	    struct error *error)
{
	const struct settings *settings = request->settings;
	const struct route *route = request->route;
	if (access_check_token(settings, request, error) != 0)
		return refuse(reply, HTTP_UNAUTHORIZED);
	if (route == NULL ||
	    (route->is_for_members && !settings->is_for_members))
		return error_set(error, ENOENT, "there is no route '%.100s'",
				 request->path);
	if (!route->is_static &&
	    access_check_intent(settings, request, error) != 0)
		return refuse(reply, HTTP_FORBIDDEN);
	return check_method(request->method, !route->acts, true, reply, error);
}

static int
check_size_and_host(const struct request *request, struct reply *reply,
		    struct error *error)
{
	if (request->is_too_large) {
		error_set(error, EINVAL, "the body is larger than %zu bytes",
			  request->body_limit);
		return refuse(reply, HTTP_CONTENT_TOO_LARGE);
	}
	if (access_check_host(request->settings, request, error) != 0)
		return refuse(reply, HTTP_FORBIDDEN);
	return 0;
}

static int
answer(struct request *request, struct reply *reply, struct error *error)
{
	if (check_size_and_host(request, reply, error) != 0)
		return -1;
	/* The viewer holds no data, so it needs no token. */
	const struct asset *asset = asset_find(request->path);
	if (asset != NULL)
		return answer_asset(request, asset, reply, error);
	if (check_route(request, reply, error) != 0)
		return -1;
	const struct route *route = request->route;
	if (!route->takes_file &&
	    (request_read_options(request, error) != 0 ||
	     (route->options != NULL &&
	      options_check_known(request_options(request), route->options,
				  error) != 0)))
		return -1;
	/* One view of a download makes a copy of the process. */
	if (wants_snapshot(request) &&
	    check_method(request->method, false, true, reply, error) != 0)
		return -1;
	return run_route(request, reply, error);
}

/** A file and its profile take much of the host's memory, so one at a time. */
static int
begin_upload(struct connection *connection, struct error *error)
{
	if (!loop_make_room_for_upload())
		return error_set(error, EAGAIN,
				 "another file is being opened; try again");
	connection->is_uploading = true;
	connection->active_at = clock_ns(CLOCK_MONOTONIC);
	return 0;
}

static bool
is_slow(const struct route *route)
{
	return route != NULL &&
	       (route->queue != 0 ||
		text_starts_with(route->path, PPROF_PATH "/") ||
		route->answer == diagnosis_answer);
}

/** A full server can still be asked for a report, and stopped. */
static int
check_load(const struct connection *connection, struct error *error)
{
	int count = 0;
	for (const struct connection *at = loop_connections(); at != NULL;
	     at = at->next)
		count += at->has_request && is_slow(at->request.route);
	if (count > SLOW_REQUESTS_MAX && is_slow(connection->request.route))
		return error_set(error, EAGAIN,
				 "the server is at its limit of %d downloads, "
				 "scrapes and stack dumps at once",
				 SLOW_REQUESTS_MAX);
	return 0;
}

/** A stranger must not make us hold a file, so that is checked at once. */
static int
admit(struct connection *connection, struct error *error)
{
	struct request *request = &connection->request;
	request->route = route_find(request->path);
	if (check_load(connection, error) != 0)
		return -1;
	bool takes_file = request->route != NULL && request->route->takes_file;
	const char *length = peer_header(request->peer, "Content-Length");
	size_t size = length != NULL ? strtoull(length, NULL, 10) : 0;
	request->body_limit = takes_file ? READ_SIZE_MAX : BODY_SIZE_MAX;
	request->is_too_large = size > request->body_limit;
	if (!takes_file && !request->is_too_large)
		return 0;
	if (check_size_and_host(request, &connection->reply, error) != 0 ||
	    check_route(request, &connection->reply, error) != 0)
		return -1;
	return begin_upload(connection, error);
}

const struct service dispatch_service = {admit, answer, fanout_hurry};
