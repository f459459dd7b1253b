/*
 * A client for the members' sockets, which speak HTTP/1.0 after a handshake.
 * The server's thread.
 */
#include "delivery/group/client.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/os/descriptors.h"
#include "base/text.h"
#include "base/util.h"
#include "delivery/group/handshake.h"
#include "delivery/http/reply.h"

#define RETRY_NS (20 * NS_PER_MS)

enum { READ_STEP = 64 << 10 };

static void
hang_up(const struct group_client *client, struct member_answer *answer)
{
	/* A child on its way to exec would keep it in the set. */
	if (descriptor_is_ours(client->fd) && descriptor_is_ours(answer->fd))
		epoll_ctl(client->fd, EPOLL_CTL_DEL, answer->fd, NULL);
	descriptor_close(answer->fd);
	answer->fd = -1;
}

/** What follows `name: `, or NULL. */
static const char *
find_header(const char *headers, const char *name)
{
	for (const char *line = headers;
	     (line = strstr(line, "\r\n")) != NULL;) {
		line += strlen("\r\n");
		if (text_starts_with(line, name) &&
		    text_starts_with(line + strlen(name), ": "))
			return line + strlen(name) + strlen(": ");
	}
	return NULL;
}

/** An answer that a death has cut short stays without a status. */
static void
parse_answer(struct member_answer *answer)
{
	struct buffer *received = &answer->received;
	char *end = received->size > 0 && !received->failed
			    ? strstr(received->data, "\r\n\r\n")
			    : NULL;
	if (end == NULL || !text_starts_with(received->data, "HTTP/1.1 "))
		return;
	*end = '\0';
	answer->headers = received->data;
	answer->body = end + strlen("\r\n\r\n");
	answer->body_size = received->data + received->size - answer->body;
	const char *length = find_header(answer->headers, "Content-Length");
	if (length != NULL && strtoull(length, NULL, 10) == answer->body_size)
		answer->status = (int)strtol(
			received->data + strlen("HTTP/1.1 "), NULL, 10);
	json_t *member = member_header(answer, HEADER_MEMBER);
	answer->since_ns = json_integer_value(json_object_get(member, "since"));
	json_decref(member);
}

static void
receive(const struct group_client *client, struct member_answer *answer)
{
	if (!answer->has_handshake) {
		answer->has_handshake = handshake_receive(
			answer->fd,
			client->others_max > 0 ? &answer->listener : NULL);
		if (!answer->has_handshake)
			hang_up(client, answer);
		return;
	}
	size_t size = answer->received.size;
	char *room = buffer_extend(&answer->received, READ_STEP);
	ssize_t got = room != NULL ? recv(answer->fd, room, READ_STEP, 0) : 0;
	buffer_truncate(&answer->received, size + MAX(got, 0));
	if (got > 0 || (got < 0 && (errno == EAGAIN || errno == EINTR)))
		return;
	hang_up(client, answer);
	parse_answer(answer);
}

static bool
add_answer(struct group_client *client, const struct member_answer *answer)
{
	buffer_append(&client->room, answer, sizeof(*answer));
	client->answers = (struct member_answer *)client->room.data;
	client->count += !client->room.failed;
	return !client->room.failed;
}

/**
 * False if the member has gone. A request is small enough for the socket's
 * buffer to take it whole.
 */
static bool
reach(const struct group_client *client, struct member_answer *answer,
      int index)
{
	const struct buffer *request = &client->request;
	struct epoll_event event = {EPOLLIN, {.u32 = index}};
	answer->fd = group_connect(client->group, answer->pid);
	answer->is_unreached = answer->fd < 0 && errno == ENOENT;
	if (answer->fd < 0)
		return errno != ESRCH;
	if (epoll_ctl(client->fd, EPOLL_CTL_ADD, answer->fd, &event) != 0 ||
	    send(answer->fd, request->data, request->size, MSG_NOSIGNAL) !=
		    (ssize_t)request->size)
		hang_up(client, answer);
	return true;
}

static bool
ask(struct group_client *client, pid_t pid)
{
	for (int i = 0; i < client->count; i++) {
		if (client->answers[i].pid == pid)
			return true;
	}
	struct member_answer answer = {.pid = pid,
				       .listener = -1,
				       .sent_at = clock_ns(CLOCK_MONOTONIC)};
	if (!reach(client, &answer, client->count) ||
	    add_answer(client, &answer))
		return true;
	hang_up(client, &answer);
	return false;
}

static int
send_requests(struct group_client *client, struct error *error)
{
	pid_t pids[GROUP_MEMBERS_MAX] = {client->only};
	int count = client->only != 0
			    ? 1
			    : group_members(client->group, pids, error);
	if (count < 0)
		return -1;
	char *body = client->options != NULL
			     ? json_dumps(client->options, JSON_COMPACT)
			     : strdup("");
	buffer_truncate(&client->request, 0);
	if (body != NULL)
		buffer_printf(
			&client->request,
			"POST %s HTTP/1.0\r\nContent-Length: %zu\r\n\r\n%s",
			client->path, strlen(body), body);
	bool has_memory = body != NULL && !client->request.failed;
	free(body);
	for (int i = 0; has_memory && i < count; i++) {
		if (client->others_max == 0 ||
		    (pids[i] != getpid() && client->count < client->others_max))
			has_memory = ask(client, pids[i]);
	}
	return has_memory ? 0 : error_out_of_memory(error);
}

int64_t
group_client_receive(struct group_client *client)
{
	/* What has come counts, also if this process was the one held up. */
	int64_t now = clock_ns(CLOCK_MONOTONIC), next = DEADLINE_NEVER;
	struct epoll_event events[GROUP_MEMBERS_MAX];
	for (int i = epoll_wait(client->fd, events, lengthof(events), 0);
	     i-- > 0;) {
		struct member_answer *answer =
			&client->answers[events[i].data.u32];
		receive(client, answer);
		answer->heard_at = now;
	}
	for (int i = 0; i < client->count; i++) {
		struct member_answer *answer = &client->answers[i];
		int64_t due = answer->sent_at +
			      (answer->has_handshake ? client->timeout_ns
						     : client->handshake_ns);
		if (due <= now && answer->heard_at != now) {
			hang_up(client, answer);
			continue;
		}
		if (answer->is_unreached)
			reach(client, answer, i);
		if (answer->is_unreached)
			next = MIN(next, now + RETRY_NS);
		else if (answer->fd >= 0)
			next = MIN(next, due);
	}
	return next != DEADLINE_NEVER ? next : 0;
}

void
group_client_hurry(const struct group_client *client)
{
	for (int i = 0; i < client->count; i++) {
		if (descriptor_is_ours(client->answers[i].fd))
			shutdown(client->answers[i].fd, SHUT_WR);
	}
}

int
group_client_send(struct group_client *client, const struct group *group,
		  struct error *error)
{
	client->fd = DESCRIPTOR_FROM(epoll_create1(EPOLL_CLOEXEC));
	if (client->fd < 0)
		return error_from_errno(error, "cannot wait for the workers");
	client->group = group;
	return send_requests(client, error);
}

void
group_client_send_late(struct group_client *client)
{
	struct error ignored;
	send_requests(client, &ignored);
}

void
group_client_destroy(struct group_client *client)
{
	for (int i = 0; i < client->count; i++) {
		hang_up(client, &client->answers[i]);
		descriptor_close(client->answers[i].listener);
		buffer_destroy(&client->answers[i].received);
	}
	buffer_destroy(&client->room);
	buffer_destroy(&client->request);
	descriptor_close(client->fd);
}

json_t *
member_header(const struct member_answer *answer, const char *name)
{
	const char *value = answer->headers != NULL
				    ? find_header(answer->headers, name)
				    : NULL;
	return value != NULL ? json_loads(value, JSON_DISABLE_EOF_CHECK, NULL)
			     : NULL;
}

int64_t
member_step_ns(const struct member_answer *answer, uint32_t id)
{
	char key[sizeof("4294967295")];
	snprintf(key, sizeof(key), "%u", id);
	json_t *member = member_header(answer, HEADER_MEMBER);
	int64_t step_ns = json_integer_value(
		json_object_get(json_object_get(member, "steps"), key));
	json_decref(member);
	return step_ns;
}

json_t *
member_json(const struct member_answer *answer)
{
	return answer->status != 0
		       ? json_loadb(answer->body, answer->body_size, 0, NULL)
		       : NULL;
}
