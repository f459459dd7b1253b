/* Takes a request through its checks to an answer. A connection's thread. */
#include "server/dispatch.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "format/read.h"
#include "group/merge.h"
#include "http/access.h"
#include "http/connections.h"
#include "server/assets.h"

/**
 * The time that a client gets for each byte of a file or an answer: 100 kB/s.
 */
enum { TIMEOUT_NS_PER_BYTE = 10000 };

struct exchange {
	const char *path, *method;
	struct request request;
	size_t body_limit;
	bool is_too_large, is_surplus;
	/** It brings a file: it has the one place for that, or has to go. */
	bool is_uploading, is_behind_upload;
	/** Answered ahead of its body, after which the connection closes. */
	bool is_cut_short;
};

/**
 * A file and its profile take much of the host's memory, so one at a time.
 * A process id, since a parent's upload is none in a forked child.
 */
static _Atomic pid_t uploading_process;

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
	return refuse(reply, MHD_HTTP_METHOD_NOT_ALLOWED);
}

static int
answer_asset(const struct exchange *exchange, const struct asset *asset,
	     struct reply *reply, struct error *error)
{
	if (check_method(exchange->method, true, false, reply, error) != 0)
		return -1;
	reply->content_type = asset->content_type;
	buffer_append(&reply->body, asset->bytes, asset->size);
	return 0;
}

static int
refuse_worker(struct request *request, struct reply *reply, struct error *error)
{
	(void)reply;
	return error_set(error, ENOENT,
			 "there is no worker %d; this server is in no group",
			 request->worker);
}

static route_answer *
choose_answer(const struct request *request)
{
	bool is_other = request->worker != 0 && request->worker != getpid();
	if (request->settings->group == NULL)
		return is_other ? refuse_worker : request->route->answer;
	if (request->route->gather != NULL)
		return request->route->gather;
	return is_other ? group_answer_one : request->route->answer;
}

static int
answer_route(struct exchange *exchange, struct reply *reply,
	     struct error *error)
{
	struct request *request = &exchange->request;
	if (access_check_token(exchange->request.settings, request, error) != 0)
		return refuse(reply, MHD_HTTP_UNAUTHORIZED);
	const struct route *route = request->route;
	if (route == NULL ||
	    (route->is_for_members && !request->settings->is_for_members))
		return error_set(error, ENOENT, "there is no route '%.100s'",
				 exchange->path);
	if (check_method(exchange->method, !route->acts, true, reply, error) !=
	    0)
		return -1;
	if (route->acts && access_check_intent(exchange->request.settings,
					       request, error) != 0)
		return refuse(reply, MHD_HTTP_FORBIDDEN);
	if (route->takes_file)
		return route->answer(request, reply, error);
	if (request_read_options(request, error) != 0 ||
	    (route->options != NULL &&
	     options_check_known(request_options(request), route->options,
				 error) != 0))
		return -1;
	return choose_answer(request)(request, reply, error);
}

static int
answer(struct exchange *exchange, struct reply *reply, struct error *error)
{
	if (exchange->is_surplus)
		return error_set(error, EAGAIN,
				 "the server is at its limit of %d connections",
				 CONNECTIONS_MAX);
	if (exchange->is_behind_upload)
		return error_set(error, EAGAIN,
				 "another file is being opened; try again");
	if (exchange->is_too_large) {
		error_set(error, EINVAL, "the body is larger than %zu bytes",
			  exchange->body_limit);
		return refuse(reply, MHD_HTTP_CONTENT_TOO_LARGE);
	}
	if (access_check_host(exchange->request.settings, &exchange->request,
			      error) != 0)
		return refuse(reply, MHD_HTTP_FORBIDDEN);
	/* The page holds no data, so it needs no token. */
	const struct asset *asset = asset_find(exchange->path);
	if ((asset != NULL ? answer_asset(exchange, asset, reply, error)
			   : answer_route(exchange, reply, error)) != 0)
		return -1;
	return reply->body.failed ? error_out_of_memory(error) : 0;
}

static void
end_upload(struct exchange *exchange)
{
	if (exchange->is_uploading)
		uploading_process = 0;
	exchange->is_uploading = false;
}

static int64_t
timeout_for(size_t size)
{
	return REQUEST_TIMEOUT_NS + (int64_t)size * TIMEOUT_NS_PER_BYTE;
}

static enum MHD_Result
respond(struct exchange *exchange)
{
	struct MHD_Connection *connection = exchange->request.connection;
	struct reply reply = {
		.status = MHD_HTTP_OK,
		.is_for_go =
			text_starts_with(exchange->path, "/debug/pprof/") &&
			!exchange->request.settings->is_for_members,
		.is_for_member = exchange->request.settings->is_for_members,
		.ends_connection = exchange->request.settings->group != NULL,
	};
	struct error error;
	connection_set_timeout(socket_of(connection), ENDLESS_TIMEOUT_NS);
	if (answer(exchange, &reply, &error) != 0)
		reply_error(&reply, &error);
	/* Before the answer, upon which the client may send the next file. */
	end_upload(exchange);
	connection_set_timeout(socket_of(connection),
			       timeout_for(reply.body.size));
	enum MHD_Result result = reply_send(&reply, connection);
	json_decref(reply.report);
	return result;
}

static bool
is_admitted(const struct exchange *exchange)
{
	const struct settings *settings = exchange->request.settings;
	const struct request *request = &exchange->request;
	struct error ignored;
	return access_check_host(settings, request, &ignored) == 0 &&
	       access_check_token(settings, request, &ignored) == 0 &&
	       access_check_intent(settings, request, &ignored) == 0;
}

/** Whether to take in the file, which a stranger must not make us hold. */
static bool
begin_upload(struct exchange *exchange, size_t size)
{
	if (!is_admitted(exchange))
		return false;
	exchange->is_behind_upload =
		atomic_exchange(&uploading_process, getpid()) == getpid();
	exchange->is_uploading = !exchange->is_behind_upload;
	connection_set_timeout(socket_of(exchange->request.connection),
			       timeout_for(size));
	return exchange->is_uploading;
}

static enum MHD_Result
begin(struct exchange *exchange)
{
	struct request *request = &exchange->request;
	const struct route *route = request->route;
	bool takes_file = route != NULL && route->takes_file;
	const char *length = request_header(request, "Content-Length");
	size_t size = length != NULL ? strtoull(length, NULL, 10) : 0;
	exchange->body_limit = takes_file ? READ_SIZE_MAX : BODY_SIZE_MAX;
	exchange->is_too_large = size > exchange->body_limit;
	exchange->is_surplus =
		connection_is_surplus(socket_of(request->connection));
	exchange->is_cut_short = exchange->is_too_large ||
				 exchange->is_surplus ||
				 (takes_file && !begin_upload(exchange, size));
	return exchange->is_cut_short ? respond(exchange) : MHD_YES;
}

enum MHD_Result
exchange_proceed(void *settings, struct MHD_Connection *connection,
		 const char *path, const char *method, const char *version,
		 const char *upload, size_t *upload_size, void **context)
{
	(void)version;
	struct exchange *exchange = *context;
	if (exchange == NULL) {
		*context = exchange = malloc(sizeof(*exchange));
		if (exchange == NULL)
			return MHD_NO;
		*exchange = (struct exchange){.request.settings = settings,
					      .request.route = route_find(path),
					      .path = path,
					      .method = method,
					      .request.connection = connection};
		return begin(exchange);
	}
	if (*upload_size == 0)
		return respond(exchange);
	/* A chunked body can be refused only once it has ended. */
	struct buffer *body = &exchange->request.body;
	exchange->is_too_large |=
		body->size + *upload_size > exchange->body_limit;
	if (!exchange->is_too_large)
		buffer_append(body, upload, *upload_size);
	*upload_size = 0;
	return MHD_YES;
}

void
exchange_finish(void *unused, struct MHD_Connection *connection, void **context,
		enum MHD_RequestTerminationCode reason)
{
	(void)unused;
	struct exchange *exchange = *context;
	if (exchange == NULL)
		return;
	if (exchange->is_cut_short &&
	    reason == MHD_REQUEST_TERMINATED_COMPLETED_OK)
		connection_drain(socket_of(connection));
	connection_set_timeout(socket_of(connection), REQUEST_TIMEOUT_NS);
	request_destroy(&exchange->request);
	end_upload(exchange);
	free(exchange);
	*context = NULL;
}
