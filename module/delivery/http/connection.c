/* Takes a request through its steps. The server's thread, but for run_job(). */
#include "delivery/http/connection.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/memory.h"
#include "base/os/descriptors.h"
#include "base/text.h"
#include "base/util.h"

/** A client earns time by the bytes that it moves. */
static void
note_progress(struct connection *connection, size_t size)
{
	enum { BYTES_PER_SECOND = 100000 };
	connection->active_at = clock_ns(CLOCK_MONOTONIC);
	if (connection->deadline != DEADLINE_NEVER)
		connection->deadline +=
			(int64_t)size * (NS_PER_SECOND / BYTES_PER_SECOND);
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
	struct error *error = &connection->error;
	/* Members of any version need the length; scrapes must not stall. */
	if (request->queue == JOB_EXPORT && !request->settings->is_for_members)
		download_begin(&connection->download, &connection->reply.body,
			       connection->wake);
	unsigned refusal_count = work_memory.refusal_count;
	int status = request->has_lost_client
			     ? error_set(error, ECONNABORTED,
					 "the server has closed")
			     : run_step(connection, request->next);
	if (status == 0)
		status = buffer_check(&connection->reply.body, error);
	if (status != 0 && error->code == ENOMEM &&
	    work_memory.refusal_count != refusal_count)
		memory_refusal(error);
	connection->on_job_done(connection, status);
}

/** The reply has been made, or has failed. */
static void
end_steps(struct connection *connection)
{
	struct request *request = &connection->request;
	if (request->state != NULL)
		request->release(request->state);
	request->state = NULL;
	request->turn = TURN_UNWANTED;
	/* Before the reply, upon which the client may send the next file. */
	connection->is_uploading = connection->has_job = false;
}

static void
begin_sending(struct connection *connection)
{
	connection->phase = CONNECTION_SENDING;
	connection->deadline = deadline_in(REQUEST_TIMEOUT_NS);
	note_progress(connection, 0);
}

static void
finish_reply(struct connection *connection, int status)
{
	if (status == 0 && connection->reply.body.failed)
		status = error_out_of_memory(&connection->error);
	if (status != 0)
		reply_error(&connection->reply, &connection->error);
	end_steps(connection);
	connection->held_size = connection->reply.body.size;
	download_count_held((ssize_t)connection->held_size);
	begin_sending(connection);
}

/** The client's wait for the worker is not held against it. */
static void
go_on_streaming(struct connection *connection)
{
	if (!connection->reply.is_streamed) {
		connection->reply.is_streamed =
			connection->reply.ends_connection = true;
		begin_sending(connection);
	}
	connection->deadline +=
		clock_ns(CLOCK_MONOTONIC) - connection->active_at;
	note_progress(connection, 0);
	connection->phase = CONNECTION_SENDING;
}

/** Does what the result of a step asks for. */
static void
follow(struct connection *connection, int status)
{
	enum job_queue queue = connection->request.queue;
	if (status != REQUEST_PENDING) {
		finish_reply(connection, status);
	} else if (queue == 0) {
		connection->phase = CONNECTION_WAITING;
	} else {
		connection->phase = CONNECTION_QUEUED;
		connection->status = REQUEST_PENDING;
		connection->has_job = true;
		connection->job =
			(struct job){queue, run_job, .argument = connection};
		if (worker_submit(&connection->job, 0, &connection->error) != 0)
			finish_reply(connection, -1);
	}
}

void
connection_proceed(struct connection *connection)
{
	if (connection->phase != CONNECTION_QUEUED)
		follow(connection,
		       run_step(connection, connection->request.next));
	else if (connection->reply.is_streamed ||
		 connection->status == REQUEST_PENDING)
		go_on_streaming(connection);
	else
		finish_reply(connection, connection->status);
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
		.is_for_go = text_starts_with(path, PPROF_PATH "/") &&
			     !settings->is_for_members,
		.is_for_member = settings->is_for_members,
		.describe_member = settings->describe_member,
		.ends_connection = settings->group != NULL,
	};
	connection->has_request = true;
	connection->sent_size = 0;
	connection->download.owner = OWNER_WORKER;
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
	struct connection *connection = context;
	struct request *request = &connection->request;
	request->is_too_large |=
		request->body.size + size > request->body_limit;
	if (request->is_too_large)
		return;
	if (connection->is_uploading) {
		note_progress(connection, size);
		request->body.failed |=
			!memory_has_room(size + request->body.size / 8);
	}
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

ssize_t
connection_read_body(void *context, char *to, size_t room)
{
	struct connection *connection = context;
	const struct buffer *body = &connection->reply.body;
	if (connection->has_job && !connection_has_news(connection)) {
		connection->phase = CONNECTION_QUEUED;
		peer_suspend(connection->peer);
		return 0;
	}
	if (connection->has_job && connection->status != REQUEST_PENDING)
		end_steps(connection);
	if (connection->reply.is_streamed && !connection->has_job &&
	    connection->status != 0)
		return BODY_BROKEN;
	size_t size = MIN(room, body->size - connection->sent_size);
	if (size == 0)
		return BODY_END;
	memcpy(to, body->data + connection->sent_size, size);
	connection->sent_size += size;
	note_progress(connection, size);
	if (connection->has_job && connection->sent_size == body->size) {
		connection->sent_size = 0;
		download_ask_for_more(&connection->download);
	}
	return (ssize_t)size;
}

static void
free_request(struct connection *connection)
{
	end_steps(connection);
	request_destroy(&connection->request);
	buffer_destroy(&connection->reply.body);
	download_count_held(-(ssize_t)connection->held_size);
	connection->held_size = 0;
}

void
connection_completed(void *context, bool is_delivered)
{
	struct connection *connection = context;
	if (connection->is_refused_early && is_delivered &&
	    connection->drained_fd < 0)
		connection->drained_fd = DESCRIPTOR_FROM(
			fcntl(connection->fd, F_DUPFD_CLOEXEC, 0));
	/* With a job, the reply is streamed, and so the connection ends. */
	if (connection->has_job)
		download_cancel(&connection->download);
	else
		free_request(connection);
	connection->has_request = false;
	connection->phase = CONNECTION_READING;
	connection->deadline = deadline_in(REQUEST_TIMEOUT_NS);
	note_progress(connection, 0);
}

bool
connection_retire(struct connection *connection)
{
	if (connection->has_job && connection->status == REQUEST_PENDING)
		return false;
	if (connection->has_job || connection->has_request)
		free_request(connection);
	return true;
}

void
connection_closed(void *context)
{
	struct connection *connection = context;
	connection->phase = connection->drained_fd >= 0 ? CONNECTION_DRAINING
							: CONNECTION_CLOSED;
	connection->deadline = deadline_in(BRIEF_TIMEOUT_NS);
}
