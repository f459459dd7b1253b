/* Polls the server's descriptors. See loop.h for where it runs. */
#include "delivery/http/loop.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/os/descriptors.h"
#include "base/os/thread.h"
#include "base/util.h"
#include "reading/signal/gate.h"

#define ACCEPT_RETRY_NS (100 * NS_PER_MS)

/** A transfer that has moved nothing for so long gives way to another. */
#define STALL_NS (3 * NS_PER_SECOND)

enum {
	/** One that has been cut stays for a turn. */
	LISTED_MAX = CONNECTIONS_MAX + ENDPOINT_COUNT,
	/* The wake-up, and two for each endpoint and connection. */
	EVENTS_MAX = 1 + 2 * (ENDPOINT_COUNT + LISTED_MAX),
};

static struct loop {
	const struct service *service;
	/** Guards `waker_fd` against other threads. */
	struct gate gate;
	/**
	 * A pair of sockets, unlike an eventfd, also ends the wait if the host
	 * closes all descriptors.
	 */
	int wake_fd, waker_fd;
	struct endpoint endpoints[ENDPOINT_COUNT];
	struct backend backends[ENDPOINT_COUNT];
	struct connection *connections;
	int64_t accept_after;
	bool has_work, is_hurried, is_broken;
	/** A download waits for the worker, or for its turn. */
	bool is_worker_wanted;
} loop;

static void
send_wake_up(void)
{
	if (descriptor_is_ours(loop.waker_fd))
		send(loop.waker_fd, "", 1, MSG_NOSIGNAL);
}

void
loop_wake(void)
{
	if (gate_enter(&loop.gate))
		send_wake_up();
	gate_leave(&loop.gate);
}

/** Within the gate: the loop may be closed as soon as the status is set. */
static void
on_job_done(struct connection *connection, int status)
{
	gate_enter(&loop.gate);
	connection->status = status;
	send_wake_up();
	gate_leave(&loop.gate);
}

static void *
on_opened(struct peer *peer, int fd)
{
	struct connection *connection = loop.connections;
	while (connection->fd != fd)
		connection = connection->next;
	connection->peer = peer;
	return connection;
}

int
loop_open(const struct service *service, struct error *error)
{
	int pair[2] = {-1, -1};
	fork_hold();
	socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0,
		   pair);
	loop = (struct loop){.service = service};
	loop.wake_fd = DESCRIPTOR_FROM(pair[0]);
	loop.waker_fd = DESCRIPTOR_FROM(pair[1]);
	fork_release();
	loop.gate.is_open = loop.wake_fd >= 0 && loop.waker_fd >= 0;
	return loop.gate.is_open
		       ? 0
		       : error_from_errno(error,
					  "cannot start the HTTP server");
}

int
loop_add_endpoint(int index, struct endpoint endpoint, struct error *error)
{
	static const struct backend_events events = {on_opened,
						     connection_began,
						     connection_received,
						     connection_awaits_reply,
						     connection_read_body,
						     connection_completed,
						     connection_closed};
	loop.endpoints[index] = endpoint;
	return backend_start(&loop.backends[index], endpoint.settings, &events,
			     error);
}

const struct connection *
loop_connections(void)
{
	return loop.connections;
}

/** The library then finds the end of its input, and closes it. */
static void
cut(struct connection *connection)
{
	shutdown(connection->fd, SHUT_RDWR);
	connection->deadline = DEADLINE_NEVER;
	connection->is_uploading = false;
}

bool
loop_make_room_for_upload(void)
{
	struct connection *other = loop.connections;
	while (other != NULL && !other->is_uploading)
		other = other->next;
	if (other == NULL)
		return true;
	if (other->phase != CONNECTION_READING ||
	    other->active_at + STALL_NS > clock_ns(CLOCK_MONOTONIC))
		return false;
	cut(other);
	return true;
}

/** NULL if there is no room. The one that has been idle longest gives way. */
static struct connection *
connection_new(const struct settings *settings, int fd)
{
	int count = 0;
	struct connection *idlest = NULL;
	for (struct connection *at = loop.connections; at != NULL;
	     at = at->next, count++) {
		if (at->phase == CONNECTION_READING && !at->is_uploading &&
		    at->deadline != DEADLINE_NEVER &&
		    (idlest == NULL || at->active_at < idlest->active_at))
			idlest = at;
	}
	if (count >= LISTED_MAX || (count >= CONNECTIONS_MAX && idlest == NULL))
		return NULL;
	if (count >= CONNECTIONS_MAX)
		cut(idlest);
	struct connection *connection = malloc(sizeof(*connection));
	if (connection == NULL)
		return NULL;
	*connection =
		(struct connection){loop.connections,
				    settings,
				    loop.service,
				    .fd = fd,
				    .drained_fd = -1,
				    .deadline = deadline_in(REQUEST_TIMEOUT_NS),
				    .active_at = clock_ns(CLOCK_MONOTONIC),

				    .on_job_done = on_job_done,
				    .wake = loop_wake};
	return loop.connections = connection;
}

static void
accept_connection(int index)
{
	const struct endpoint *endpoint = &loop.endpoints[index];
	union address address;
	socklen_t size = sizeof(address);
	int fd = DESCRIPTOR_FROM(accept4(*endpoint->fd, &address.any, &size,
					 SOCK_CLOEXEC | SOCK_NONBLOCK));
	if (fd < 0 && errno != EAGAIN && errno != ECONNABORTED)
		loop.accept_after = deadline_in(ACCEPT_RETRY_NS);
	struct connection *connection =
		fd >= 0 && (endpoint->greet == NULL || endpoint->greet(fd))
			? connection_new(endpoint->settings, fd)
			: NULL;
	if (connection == NULL)
		descriptor_close(fd);
	else if (!backend_add(&loop.backends[index], fd, &address, size))
		connection->phase = CONNECTION_CLOSED;
}

/** Sets its two events, and returns when it needs a look without them. */
static int64_t
watch(const struct connection *connection, struct pollfd events[2])
{
	const struct request *request = &connection->request;
	events[0] = events[1] = (struct pollfd){.fd = -1};
	if (connection->phase == CONNECTION_DRAINING)
		events[0] = (struct pollfd){connection->drained_fd,
					    .events = POLLIN};
	if (connection->phase == CONNECTION_QUEUED ||
	    connection->phase == CONNECTION_CLOSED)
		return DEADLINE_NEVER;
	if (connection->has_job && loop.is_worker_wanted &&
	    connection->deadline != DEADLINE_NEVER)
		return MIN(connection->deadline,
			   connection->active_at + STALL_NS);
	if (connection->phase != CONNECTION_WAITING)
		return connection->deadline;
	events[0] = (struct pollfd){request->wait_fd, .events = POLLIN};
	if (request->is_interruptible)
		events[1] = (struct pollfd){
			connection->fd,
			.events = request->is_hurried ? 0 : POLLRDHUP};
	bool is_told = request->is_server_closing == loop.is_hurried ||
		       !request->is_interruptible;
	return is_told && !request->has_lost_client ? request->wait_until : 0;
}

static void
attend(struct connection *connection, const struct pollfd events[2])
{
	struct request *request = &connection->request;
	struct pollfd ignored[2];
	bool is_due = watch(connection, ignored) <= clock_ns(CLOCK_MONOTONIC);
	char discarded[16 << 10];
	switch (connection->phase) {
	case CONNECTION_WAITING:
		request->has_lost_client |=
			(events[1].revents & ~POLLRDHUP) != 0;
		if (events[1].revents == POLLRDHUP) {
			request->is_hurried = is_due = true;
			connection->service->hurry(request);
		}
		request->is_server_closing = loop.is_hurried;
		if (is_due || events[0].revents != 0 ||
		    request->has_lost_client)
			connection_proceed(connection);
		break;
	case CONNECTION_QUEUED:
		if (connection_has_news(connection))
			connection_proceed(connection);
		break;
	case CONNECTION_DRAINING:
		if (is_due ||
		    (events[0].revents != 0 &&
		     recv(events[0].fd, discarded, sizeof(discarded), 0) <= 0))
			connection->phase = CONNECTION_CLOSED;
		break;
	default:
		if (is_due)
			cut(connection);
	}
}

/** Gives the turn to the oldest connection that wants it, if it is free. */
static void
settle_turns(void)
{
	struct request *oldest = NULL;
	bool is_held = false;
	loop.is_worker_wanted = false;
	for (struct connection *at = loop.connections; at != NULL;
	     at = at->next) {
		struct request *request = &at->request;
		oldest = request->turn == TURN_WANTED ? request : oldest;
		is_held |= request->turn == TURN_HELD;
		loop.is_worker_wanted |=
			request->turn == TURN_WANTED ||
			(at->has_job && request->queue == JOB_EXPORT &&
			 !at->reply.is_streamed);
	}
	if (oldest != NULL && !is_held) {
		oldest->turn = TURN_HELD;
		oldest->wait_until = 0;
	}
}

static bool
is_lost(int fd)
{
	return fd >= 0 && !descriptor_is_ours(fd);
}

bool
loop_is_broken(void)
{
	loop.is_broken |= is_lost(loop.wake_fd) || is_lost(loop.waker_fd);
	for (int i = 0; i < ENDPOINT_COUNT && loop.backends[i].daemon != NULL;
	     i++)
		loop.is_broken |= is_lost(loop.backends[i].fd) ||
				  is_lost(*loop.endpoints[i].fd);
	for (const struct connection *at = loop.connections; at != NULL;
	     at = at->next)
		loop.is_broken |= is_lost(at->fd) || is_lost(at->drained_fd);
	return loop.is_broken;
}

static void
remove_closed(void)
{
	for (struct connection **link = &loop.connections, *at;
	     (at = *link) != NULL;) {
		if (at->phase >= CONNECTION_DRAINING) {
			descriptor_forget(at->fd);
			at->fd = -1;
		}
		if (at->phase != CONNECTION_CLOSED || !connection_retire(at)) {
			link = &at->next;
			continue;
		}
		*link = at->next;
		descriptor_close(at->drained_fd);
		free(at);
	}
}

void
loop_turn(int64_t deadline)
{
	struct pollfd events[EVENTS_MAX] = {{loop.wake_fd, .events = POLLIN}},
		      *end = events + 1;
	settle_turns();
	bool may_accept = loop.accept_after <= clock_ns(CLOCK_MONOTONIC);
	deadline = loop.has_work ? 0
		   : may_accept  ? deadline
				 : MIN(deadline, loop.accept_after);
	for (int i = 0; i < ENDPOINT_COUNT && loop.backends[i].daemon != NULL;
	     i++) {
		*end++ =
			(struct pollfd){may_accept ? *loop.endpoints[i].fd : -1,
					.events = POLLIN};
		*end++ = (struct pollfd){loop.backends[i].fd, .events = POLLIN};
	}
	struct pollfd *own = end;
	for (const struct connection *at = loop.connections; at != NULL;
	     at = at->next, end += 2) {
		int64_t due = watch(at, end);
		deadline = MIN(deadline, due);
	}
	if (descriptors_poll(events, end - events, deadline) < 0)
		thread_sleep(ACCEPT_RETRY_NS);
	if (loop_is_broken())
		return;
	if (events[0].revents != 0)
		recv(loop.wake_fd, (char[64]){0}, 64, 0);
	for (struct connection *at = loop.connections; at != NULL;
	     at = at->next, own += 2)
		attend(at, own);
	loop.has_work = false;
	for (int i = 0; i < ENDPOINT_COUNT && loop.backends[i].daemon != NULL;
	     i++) {
		loop.has_work |= backend_run(&loop.backends[i]);
		remove_closed();
		if (events[1 + 2 * i].revents != 0)
			accept_connection(i);
		remove_closed();
	}
}

void
loop_hurry(void)
{
	loop.is_hurried = true;
	for (struct connection *at = loop.connections; at != NULL;
	     at = at->next) {
		if (at->deadline <= deadline_in(REQUEST_TIMEOUT_NS))
			at->deadline = MIN(at->deadline,
					   deadline_in(BRIEF_TIMEOUT_NS));
	}
}

/** The library would close numbers that are now the host's, so it is leaked. */
static void
abandon(void)
{
	for (struct connection *at = loop.connections; at != NULL;
	     at = at->next) {
		descriptor_close(at->fd);
		at->fd = -1;
		at->request.has_lost_client = true;
		download_cancel(&at->download);
		at->phase = CONNECTION_CLOSED;
	}
	for (int i = 0; i < ENDPOINT_COUNT && loop.backends[i].daemon != NULL;
	     i++) {
		descriptor_close(loop.backends[i].fd);
		loop.backends[i].daemon = NULL;
	}
	for (remove_closed(); loop.connections != NULL; remove_closed())
		thread_sleep(ACCEPT_RETRY_NS);
}

void
loop_close(void)
{
	loop.accept_after = DEADLINE_NEVER;
	while (!loop_is_broken() && loop.connections != NULL) {
		for (struct connection *at = loop.connections; at != NULL;
		     at = at->next) {
			at->request.has_lost_client = true;
			at->deadline = 0;
		}
		loop_turn(DEADLINE_NEVER);
	}
	if (loop.is_broken)
		abandon();
	for (int i = 0; i < ENDPOINT_COUNT; i++)
		backend_stop(&loop.backends[i]);
	gate_close(&loop.gate);
	descriptor_close(loop.wake_fd);
	descriptor_close(loop.waker_fd);
}
