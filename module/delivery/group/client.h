/* Puts one HTTP request to several members at once. The server's thread. */
#pragma once

#include <jansson.h>

#include "base/buffer.h"
#include "delivery/group/directory.h"

struct member_answer {
	pid_t pid;
	/** 0 if there was none in time. */
	int status;
	/** These two point into `received`. */
	const char *headers, *body;
	size_t body_size;
	/** The public port's socket, if it was wanted; else -1. */
	int listener;
	int fd;
	/** It lives but has lost its socket's file, so it is tried again. */
	bool is_unreached;
	bool has_handshake;
	/** For the caller: it has been dealt with. */
	bool is_taken;
	int64_t sent_at, heard_at;
	struct buffer received;
	/** See times_describe(). With the pid, it tells the process. */
	int64_t since_ns;
};

struct group_client {
	const char *path;
	/** The body. May be NULL. */
	const json_t *options;
	/** One member, or 0 for all. */
	pid_t only;
	/** For one that joins: only others are asked, and only so many. */
	int others_max;
	/** How long a member has to show that it lives, and then to answer. */
	int64_t handshake_ns, timeout_ns;
	/** Readable when group_client_receive() has work. */
	int fd;
	const struct group *group;
	struct buffer request;
	/** The result, without the members that have gone. */
	struct member_answer *answers;
	int count;
	struct buffer room;
};

/** There may be nobody to ask. Destroy it in either case. */
int
group_client_send(struct group_client *client, const struct group *group,
		  struct error *error);

/** Asks those that have joined since, with the options as they are now. */
void
group_client_send_late(struct group_client *client);

/** Takes what has come. Returns when to call again, or 0 once all is in. */
int64_t
group_client_receive(struct group_client *client);

/** Asks the members to end early. */
void
group_client_hurry(const struct group_client *client);

void
group_client_destroy(struct group_client *client);

/** A header whose value is JSON, or NULL. */
json_t *
member_header(const struct member_answer *answer, const char *name);

/** What corrects the times of one of its profiles; see times.h. */
int64_t
member_step_ns(const struct member_answer *answer, uint32_t id);

/** NULL unless the body is JSON. */
json_t *
member_json(const struct member_answer *answer);
