/*
 * Access checks and option parsing on any request. libmicrohttpd reads it from
 * a socket pair; no route runs. The lines of the input are the query, the
 * values of the headers below, and the body.
 */
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "delivery/http/access.h"
#include "fuzz.h"
#include "session/query.h"
#include "session/start_options.h"

#define TOKEN "open-sesame"
#define LISTED "proxy.test"

static const char *const headers[] = {"Host", "Authorization", "Origin",
				      "Sec-Fetch-Site", "Content-Type"};

static struct backend server;
static struct peer *peer;
static struct input rest;
static struct settings with_token, without_token;

static void
check_access(const struct request *request)
{
	struct error error;
	const char *host = peer_header(request->peer, "Host"),
		   *given = peer_header(request->peer, "Authorization"),
		   *site = peer_header(request->peer, "Sec-Fetch-Site");
	if (access_check_host(&without_token, request, &error) == 0 &&
	    host != NULL)
		REQUIRE(strcasestr(host, "localhost") != NULL ||
			strcasestr(host, LISTED) != NULL ||
			host[strspn(host, "0123456789abcdefABCDEF.:[]")] == 0);
	if (access_check_token(&with_token, request, &error) == 0)
		REQUIRE(given != NULL && (strstr(given, TOKEN) != NULL ||
					  strcasestr(given, "Basic") != NULL));
	if (access_check_intent(&without_token, request, &error) == 0)
		REQUIRE(site == NULL || strcmp(site, "cross-site") != 0);
}

static void
check_options(struct request *request)
{
	struct error error;
	if (request_read_options(request, &error) != 0)
		return;
	struct start_options start;
	if (start_options_parse(request_options(request), ORIGIN_HTTP, &start,
				&error) == 0)
		REQUIRE(start.path == NULL && start.mode < MODE_COUNT &&
			start.interval_ns >= NS_PER_MS / 10 &&
			start.duration_ns >= 0);
	struct query query = {0};
	if (query_parse(request_options(request), KIND_HISTORY, &query,
			&error) == 0)
		REQUIRE(query.from_ns >= 0 && query.to_ns >= 0 &&
			(query.label == NULL ||
			 strchr(query.label, ':') != NULL));
	/* The options of serve() take the same form. */
	struct settings settings;
	if (settings_parse(request_options(request), &settings, &error) == 0)
		REQUIRE(settings.token != NULL ||
			settings.address.any.sa_family == AF_UNIX ||
			address_is_loopback(&settings.address));
	settings_destroy(&settings);
}

static void *
on_opened(struct peer *opened, int fd)
{
	(void)fd;
	return peer = opened;
}

static void
on_began(void *connection, const char *method, const char *path)
{
	(void)connection, (void)method, (void)path;
	struct request request = {.settings = &without_token, .peer = peer};
	if (rest.left > 0)
		buffer_append(&request.body, rest.next, rest.left);
	check_access(&request);
	check_options(&request);
	request_destroy(&request);
}

static void
on_received(void *connection, const char *bytes, size_t size)
{
	(void)connection, (void)bytes, (void)size;
}

static bool
on_awaits_reply(void *connection)
{
	(void)connection;
	return false;
}

static void
on_completed(void *connection, bool is_delivered)
{
	(void)connection, (void)is_delivered;
}

static void
on_closed(void *connection)
{
	(void)connection;
	peer = NULL;
}

static void
parse_settings(const char *text, struct settings *settings)
{
	struct error error;
	json_t *values = json_loads(text, 0, NULL);
	REQUIRE(settings_parse((struct options){values, false}, settings,
			       &error) == 0);
	json_decref(values);
}

static void
send_request(struct input *input, int fd)
{
	struct buffer text = {0};
	struct input line = input_until(input, '\n');
	buffer_printf(&text, "POST /?%.*s HTTP/1.0\r\n", (int)line.left,
		      (const char *)line.next);
	for (size_t i = 0; i < lengthof(headers); i++) {
		line = input_until(input, '\n');
		if (line.left > 0)
			buffer_printf(&text, "%s: %.*s\r\n", headers[i],
				      (int)line.left, (const char *)line.next);
	}
	buffer_puts(&text, "\r\n");
	REQUIRE(write(fd, text.data, text.size) == (ssize_t)text.size);
	buffer_destroy(&text);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct backend_events events = {
		on_opened, on_began,     on_received, on_awaits_reply,
		NULL,      on_completed, on_closed};
	if (server.daemon == NULL) {
		parse_settings("{\"token\": \"" TOKEN "\"}", &with_token);
		parse_settings("{\"allowed_hosts\": [\"" LISTED "\"]}",
			       &without_token);
		REQUIRE(backend_start(&server, &without_token, &events,
				      &(struct error){0}) == 0);
	}
	int ends[2];
	REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
	rest = (struct input){data, size};
	send_request(&rest, ends[0]);
	close(ends[0]);
	union address address = {.any.sa_family = AF_UNIX};
	REQUIRE(backend_add(&server, ends[1], &address, sizeof(address.any)));
	while (peer != NULL)
		backend_run(&server);
	return 0;
}
