/*
 * A client for the members' sockets, which speak HTTP/1.0 after a handshake.
 * Any thread.
 */
#include "group/client.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/util.h"
#include "group/handshake.h"
#include "os/descriptors.h"

enum { READ_STEP = 64 << 10 };

static void
hang_up(struct member_answer *answer)
{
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
}

static void
receive(const struct group_client *client, struct member_answer *answer)
{
	if (!answer->has_handshake) {
		answer->has_handshake = handshake_receive(
			answer->fd,
			client->wants_listener ? &answer->listener : NULL);
		if (!answer->has_handshake)
			hang_up(answer);
		return;
	}
	size_t size = answer->received.size;
	char *room = buffer_extend(&answer->received, READ_STEP);
	ssize_t got = room != NULL ? recv(answer->fd, room, READ_STEP, 0) : 0;
	buffer_truncate(&answer->received, size + MAX(got, 0));
	if (got > 0 || (got < 0 && (errno == EAGAIN || errno == EINTR)))
		return;
	hang_up(answer);
	parse_answer(answer);
}

/** A request is small enough for the socket's buffer to take it whole. */
static int
send_requests(struct group_client *client, const struct group *group,
	      const struct buffer *request, struct error *error)
{
	pid_t pids[GROUP_MEMBERS_MAX] = {client->only};
	int count = client->only != 0 ? 1 : group_members(group, pids, error);
	if (count < 0)
		return -1;
	client->answers = calloc(count + 1, sizeof(*client->answers));
	if (client->answers == NULL || request->failed)
		return error_out_of_memory(error);
	for (int i = 0; i < count; i++) {
		struct member_answer answer = {
			.pid = pids[i],
			.listener = -1,
			.fd = group_connect(group, pids[i])};
		if (answer.fd < 0 && errno == ESRCH)
			continue;
		if (answer.fd >= 0 &&
		    send(answer.fd, request->data, request->size,
			 MSG_NOSIGNAL) != (ssize_t)request->size)
			hang_up(&answer);
		client->answers[client->count++] = answer;
	}
	if (client->count > 0)
		return 0;
	return client->only != 0
		       ? error_set(error, ENOENT,
				   "there is no worker %d; /profile/workers "
				   "lists them",
				   client->only)
		       : error_set(
				 error, ENODEV,
				 "no worker is left in the group's directory");
}

/**
 * Gives up on those that are late. Returns the milliseconds to wait, or -1 if
 * none is left.
 */
static int
watch(struct group_client *client, struct pollfd *events, int64_t elapsed_ns)
{
	int64_t wait_ns = INT64_MAX;
	for (int i = 0; i < client->count; i++) {
		struct member_answer *answer = &client->answers[i];
		int64_t left_ns =
			(answer->has_handshake ? client->timeout_ns
					       : client->handshake_ns) -
			elapsed_ns;
		if (left_ns <= 0)
			hang_up(answer);
		else if (answer->fd >= 0)
			wait_ns = MIN(wait_ns, left_ns);
		events[i] = (struct pollfd){.fd = answer->fd, .events = POLLIN};
	}
	return wait_ns != INT64_MAX ? (int)(wait_ns / NS_PER_MS) + 1 : -1;
}

static int
await_answers(struct group_client *client, struct error *error)
{
	struct pollfd events[GROUP_MEMBERS_MAX + 2],
		*asker = &events[client->count], *closing = asker + 1;
	*asker = (struct pollfd){.fd = client->client_fd, .events = POLLRDHUP};
	*closing = (struct pollfd){.fd = client->closing_fd, .events = POLLIN};
	int64_t began = clock_ns(CLOCK_MONOTONIC);
	for (int timeout;
	     (timeout = watch(client, events,
			      clock_ns(CLOCK_MONOTONIC) - began)) >= 0;) {
		if (poll(events, client->count + 2, timeout) < 0 &&
		    errno != EINTR)
			return error_from_errno(error,
						"cannot wait for the workers");
		if (asker->revents != 0)
			return error_set(
				error, ECONNABORTED,
				"the connection closed during the profile");
		for (int i = 0; i < client->count; i++) {
			if (closing->revents != 0 && events[i].fd >= 0)
				shutdown(events[i].fd, SHUT_WR);
			if (events[i].revents != 0)
				receive(client, &client->answers[i]);
		}
		if (closing->revents != 0)
			closing->fd = -1;
	}
	return 0;
}

int
group_client_run(struct group_client *client, const struct group *group,
		 struct error *error)
{
	char *body = client->options != NULL
			     ? json_dumps(client->options, JSON_COMPACT)
			     : strdup("");
	struct buffer request = {.failed = body == NULL};
	if (body != NULL)
		buffer_printf(
			&request,
			"POST %s HTTP/1.0\r\nContent-Length: %zu\r\n\r\n%s",
			client->path, strlen(body), body);
	free(body);
	int status = send_requests(client, group, &request, error);
	buffer_destroy(&request);
	return status == 0 ? await_answers(client, error) : -1;
}

void
group_client_destroy(struct group_client *client)
{
	for (int i = 0; i < client->count; i++) {
		hang_up(&client->answers[i]);
		descriptor_close(client->answers[i].listener);
		buffer_destroy(&client->answers[i].received);
	}
	free(client->answers);
	client->answers = NULL;
	client->count = 0;
}

json_t *
member_header(const struct member_answer *answer, const char *name)
{
	const char *value =
		answer->status != 0 ? find_header(answer->headers, name) : NULL;
	return value != NULL ? json_loads(value, JSON_DISABLE_EOF_CHECK, NULL)
			     : NULL;
}

json_t *
member_json(const struct member_answer *answer)
{
	return answer->status != 0
		       ? json_loadb(answer->body, answer->body_size, 0, NULL)
		       : NULL;
}
