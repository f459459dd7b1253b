/*
 * What a client sent, and how far its answer has come. An answer is made in
 * steps, so that the server's one thread never waits.
 */
#pragma once

#include "analysis/profile/report.h"
#include "base/clock.h"
#include "base/os/worker.h"
#include "delivery/http/reply.h"

enum { BODY_SIZE_MAX = 16 << 10, REQUEST_PENDING = 1 };

struct request;

/** Returns 0 with the reply made, -1, or what the next step is asked with. */
typedef int
request_step(struct request *request, struct reply *reply, struct error *error);

struct route {
	const char *path;
	/** Ends with NULL. Without a list, the answer checks the names. */
	const char *const *options;
	/**
	 * For this process, and for a group. Without the second, any member
	 * answers.
	 */
	request_step *answer, *group_answer;
	/** Of the profile that it starts or means. */
	enum profile_origin origin;
	enum profile_measure view;
	/** Of the job that runs `answer`; with 0 the server's thread does. */
	enum job_queue queue;
	/** It changes something or disturbs the VM: no HEAD. */
	bool acts;
	/** It costs the host nothing, so another site may link to it. */
	bool is_static;
	/** Its body is a file of up to READ_SIZE_MAX bytes, not options. */
	bool takes_file;
	bool is_for_members;
};

/** What lies under it follows Go's net/http/pprof. */
#define PPROF_PATH "/debug/pprof"

struct request {
	const struct settings *settings;
	struct peer *peer;
	const char *method, *path;
	/** NULL if there is none. */
	const struct route *route;
	struct buffer body;
	size_t body_limit;
	bool is_too_large;
	/** Set by request_read_options(), and owned by the request. */
	json_t *values;
	bool is_text;
	/** The option `worker`, or 0. It is taken out of the values. */
	pid_t worker;
	/** Owned. Of a group's start; see delivery/group/running.h. */
	json_t *group_start;
	/** What the steps share, and what frees it once the reply is made. */
	void *state;
	void (*release)(void *state);
	/** A wait also ends for each of the three causes below. */
	bool is_interruptible;
	/** The client has closed for writing, and wants what there is. */
	bool is_hurried;
	_Atomic bool has_lost_client;
	bool is_server_closing;
	/** Of a scrape that a worker stays for as it exits: its end, or 0. */
	int64_t lasts_until;
	/** Only one request at a time has the turn, until its reply is made. */
	enum { TURN_UNWANTED, TURN_WANTED, TURN_HELD } turn;
	/** The next step, and what it waits for: the worker, or else these. */
	request_step *next;
	enum job_queue queue;
	int wait_fd;
	int64_t wait_until;
};

/** Goes on at the deadline, or when `fd`, which may be -1, is readable. */
static inline int
request_wait(struct request *request, int fd, int64_t deadline,
	     request_step *next)
{
	request->next = next;
	request->queue = 0;
	request->wait_fd = fd;
	request->wait_until = deadline;
	return REQUEST_PENDING;
}

/** Goes on when those that came earlier have had their turns. */
static inline int
request_wait_for_turn(struct request *request, request_step *next)
{
	request->turn = TURN_WANTED;
	return request_wait(request, -1, DEADLINE_NEVER, next);
}

/** Has the worker run the last step. */
static inline int
request_queue(struct request *request, enum job_queue queue, request_step *last)
{
	request->next = last;
	request->queue = queue;
	return REQUEST_PENDING;
}

/** Joins the query with a body that is a form or a JSON object. */
int
request_read_options(struct request *request, struct error *error);

static inline struct options
request_options(const struct request *request)
{
	return (struct options){request->values, request->is_text};
}

void
request_destroy(struct request *request);
