/*
 * One client's connection, and its request on the way to a reply. The server's
 * thread.
 *
 *   READING -> WAITING or QUEUED ... -> SENDING -> READING again
 *
 * A streamed reply goes back and forth between QUEUED and SENDING.
 */
#pragma once

#include "base/clock.h"
#include "delivery/http/download.h"
#include "delivery/http/request.h"

/** For a whole request to arrive, also on a connection that is kept alive. */
#define REQUEST_TIMEOUT_NS (10 * NS_PER_SECOND)
#define BRIEF_TIMEOUT_NS NS_PER_SECOND

enum connection_phase {
	CONNECTION_READING,
	CONNECTION_WAITING,
	CONNECTION_QUEUED,
	CONNECTION_SENDING,
	/** Input is discarded: closing over it would destroy an early reply. */
	CONNECTION_DRAINING,
	CONNECTION_CLOSED,
};

struct connection;

/** What the server does with requests. */
struct service {
	/** Sets the route and the limit. It fails ahead of the body. */
	int (*admit)(struct connection *connection, struct error *error);
	request_step *answer;
	/** Passes `is_hurried` on to whoever the request waits for. */
	void (*hurry)(struct request *request);
};

struct connection {
	struct connection *next;
	const struct settings *settings;
	const struct service *service;
	struct peer *peer;
	/** The library's, and the copy of it that is drained, or -1. */
	int fd, drained_fd;
	enum connection_phase phase;
	/** It is cut then, unless it is waiting or queued. */
	int64_t deadline;
	/** When it last became idle, or moved bytes of a body. */
	int64_t active_at;
	bool has_request, is_uploading, is_refused_early;
	/** Of the reply's buffer: what has gone, and what counts as held. */
	size_t sent_size, held_size;
	struct download download;
	/** The worker may still use the request and the reply. */
	bool has_job;
	struct request request;
	struct reply reply;
	struct error error;
	struct job job;
	/** Of the job, which sets REQUEST_PENDING to its result. */
	_Atomic int status;
	/** Called by the worker: to set the status, and to rouse the server. */
	void (*on_job_done)(struct connection *connection, int status);
	void (*wake)(void);
};

/** Whether its job has ended, or has more to send. */
static inline bool
connection_has_news(const struct connection *connection)
{
	return connection->status != REQUEST_PENDING ||
	       connection->download.owner == OWNER_SERVER;
}

/** Of a closed connection: false until its job has ended. */
bool
connection_retire(struct connection *connection);

/** Runs the next step of a request whose wait or job is over. */
void
connection_proceed(struct connection *connection);

/* For struct backend_events. */

void
connection_began(void *context, const char *method, const char *path);

void
connection_received(void *context, const char *bytes, size_t size);

bool
connection_awaits_reply(void *context);

ssize_t
connection_read_body(void *context, char *to, size_t room);

void
connection_completed(void *context, bool is_delivered);

void
connection_closed(void *context);
