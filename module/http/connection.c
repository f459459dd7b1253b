/* Takes a request through its steps. The server's thread, but for run_job(). */
#include "http/connection.h"

#include <errno.h>
#include <fcntl.h>

#include "base/text.h"
#include "os/descriptors.h"

int64_t
connection_transfer_deadline(size_t size)
{
	enum { BYTES_PER_SECOND = 100000 };
	return deadline_in(REQUEST_TIMEOUT_NS +
			   (int64_t)size * (NS_PER_SECOND / BYTES_PER_SECOND));
}

static int
run_step(struct connection *connection, request_step *step)
{
	return step(&connection->request, &connection->reply,
		    &connection->error);
}

static void
run_job(void *argument)
{
	struct connection *connection = argument;
	const struct request *request = &connection->request;
	connection->on_job_done(connection,
				request->has_lost_client
					? error_set(&connection->error,
						    ECONNABORTED,
						    "the server has closed")
					: run_step(connection, request->next));
}

static void
finish_reply(struct connection *connection, int status)
{
	struct request *request = &connection->request;
	if (status == 0 && connection->reply.body.failed)
		status = error_out_of_memory(&connection->error);
	if (status != 0)
		reply_error(&connection->reply, &connection->error);
	if (request->state != NULL)
		request->release(request->state);
	/* Before the reply, upon which the client may send the next file. */
	connection->is_uploading = false;
	connection->phase = CONNECTION_SENDING;
	connection->deadline =
		connection_transfer_deadline(connection->reply.body.size);
}

/** Does what the result of a step asks for. */
static void
follow(struct connection *connection, int status)
{
	enum job_priority priority = connection->request.priority;
	if (status != REQUEST_PENDING) {
		finish_reply(connection, status);
	} else if (priority == 0) {
		connection->phase = CONNECTION_WAITING;
	} else {
		connection->phase = CONNECTION_QUEUED;
		connection->status = REQUEST_PENDING;
		connection->job =
			(struct job){priority, run_job, .argument = connection};
		if (worker_submit(&connection->job, 0, &connection->error) != 0)
			finish_reply(connection, -1);
	}
}

void
connection_proceed(struct connection *connection)
{
	follow(connection,
	       connection->phase == CONNECTION_QUEUED
		       ? connection->status
		       : run_step(connection, connection->request.next));
	if (connection->phase == CONNECTION_SENDING)
		peer_resume(connection->peer);
}

void
connection_began(void *context, const char *method, const char *path)
{
	struct connection *connection = context;
	const struct settings *settings = connection->settings;
	connection->request = (struct request){.settings = settings,
					       .peer = connection->peer,
					       .method = method,
					       .path = path};
	connection->reply = (struct reply){
		.status = HTTP_OK,
		.is_for_go = text_starts_with(path, "/debug/pprof/") &&
			     !settings->is_for_members,
		.is_for_member = settings->is_for_members,
		.ends_connection = settings->group != NULL,
	};
	connection->is_refused_early =
		connection->service->admit(connection, &connection->error) != 0;
	if (!connection->is_refused_early)
		return;
	finish_reply(connection, -1);
	if (!reply_send(&connection->reply, connection->peer))
		connection->deadline = 0;
}

void
connection_received(void *context, const char *bytes, size_t size)
{
	/* A chunked body can be refused only once it has ended. */
	struct request *request = &((struct connection *)context)->request;
	request->is_too_large |=
		request->body.size + size > request->body_limit;
	if (!request->is_too_large)
		buffer_append(&request->body, bytes, size);
}

bool
connection_awaits_reply(void *context)
{
	struct connection *connection = context;
	if (connection->phase == CONNECTION_READING)
		follow(connection,
		       run_step(connection, connection->service->answer));
	if (connection->phase == CONNECTION_SENDING)
		return reply_send(&connection->reply, connection->peer);
	peer_suspend(connection->peer);
	return true;
}

void
connection_completed(void *context, bool is_delivered)
{
	struct connection *connection = context;
	if (connection->is_refused_early && is_delivered &&
	    connection->drained_fd < 0)
		connection->drained_fd = DESCRIPTOR_FROM(
			fcntl(connection->fd, F_DUPFD_CLOEXEC, 0));
	request_destroy(&connection->request);
	buffer_destroy(&connection->reply.body);
	json_decref(connection->reply.report);
	connection->is_uploading = false;
	connection->phase = CONNECTION_READING;
	connection->deadline = deadline_in(REQUEST_TIMEOUT_NS);
}

void
connection_closed(void *context)
{
	struct connection *connection = context;
	connection->phase = connection->drained_fd >= 0 ? CONNECTION_DRAINING
							: CONNECTION_CLOSED;
	connection->deadline = deadline_in(BRIEF_TIMEOUT_NS);
}
