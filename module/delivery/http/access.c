/* Checks the Host, the token and the Origin. The server's thread. */
#include "delivery/http/access.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

/** The size of `host[:port]` without the port. */
static size_t
host_size(const char *authority)
{
	const char *colon = strrchr(authority, ':');
	if (colon == NULL || colon[1 + strspn(colon + 1, "0123456789")] != '\0')
		return strlen(authority);
	return colon - authority;
}

static bool
names_loopback(const char *authority)
{
	size_t size = host_size(authority);
	if (size >= 2 && authority[0] == '[' && authority[size - 1] == ']') {
		authority++;
		size -= 2;
	}
	char host[INET6_ADDRSTRLEN];
	if (size >= sizeof(host))
		return false;
	snprintf(host, sizeof(host), "%.*s", (int)size, authority);
	union address address;
	return address_parse(host, 0, &address) &&
	       address_is_loopback(&address);
}

/** A listed name without a port stands for every port. */
static bool
is_listed(const struct settings *settings, const char *authority)
{
	size_t size = host_size(authority);
	for (size_t i = 0; i < json_array_size(settings->allowed_hosts); i++) {
		const char *allowed = json_string_value(
			json_array_get(settings->allowed_hosts, i));
		if (strcasecmp(allowed, authority) == 0 ||
		    (strlen(allowed) == size &&
		     strncasecmp(allowed, authority, size) == 0))
			return true;
	}
	return false;
}

int
access_check_host(const struct settings *settings,
		  const struct request *request, struct error *error)
{
	const char *host = peer_header(request->peer, "Host");
	/* No browser reaches a Unix socket, and its clients make up a Host. */
	bool is_private = settings->address.any.sa_family == AF_UNIX &&
			  settings->allowed_hosts == NULL;
	if (settings->token != NULL || is_private || host == NULL ||
	    names_loopback(host) || is_listed(settings, host))
		return 0;
	return error_set(error, EACCES,
			 "Host '%.100s' is not allowed; give serve() a 'token' "
			 "or name it in 'allowed_hosts'",
			 host);
}

/** The time taken depends on the size of the guess alone. */
static bool
is_token(const char *token, const char *guess)
{
	size_t size = strlen(token), guess_size = strlen(guess);
	volatile size_t difference = size ^ guess_size;
	for (size_t i = 0; i < guess_size; i++)
		difference |= (unsigned char)(guess[i] ^ token[i % size]);
	return difference == 0;
}

static bool
has_token(const struct request *request, const char *token)
{
	static const char bearer[] = "Bearer ";
	const char *given = peer_header(request->peer, "Authorization");
	if (given != NULL && strncasecmp(given, bearer, strlen(bearer)) == 0) {
		given += strlen(bearer);
		return is_token(token, given + strspn(given, " "));
	}
	struct buffer password = {0};
	peer_password(request->peer, &password);
	bool is_right = is_token(token, buffer_text(&password));
	buffer_destroy(&password);
	return is_right;
}

int
access_check_token(const struct settings *settings,
		   const struct request *request, struct error *error)
{
	if (settings->token == NULL || has_token(request, settings->token))
		return 0;
	return error_set(error, EACCES,
			 "the token is missing or wrong; send it as "
			 "'Authorization: Bearer' or as the Basic password");
}

static bool
is_cross_site(const struct settings *settings, const struct request *request)
{
	/* The browser's own verdict holds even where a proxy changes Host. */
	const char *site = peer_header(request->peer, "Sec-Fetch-Site");
	if (site != NULL && strcmp(site, "none") != 0)
		return strcmp(site, "same-origin") != 0;
	const char *origin = peer_header(request->peer, "Origin");
	if (origin == NULL)
		return false;
	const char *authority = strstr(origin, "://");
	if (authority == NULL)
		return true;
	authority += strlen("://");
	const char *host = peer_header(request->peer, "Host");
	return (host == NULL || strcasecmp(authority, host) != 0) &&
	       !is_listed(settings, authority);
}

int
access_check_intent(const struct settings *settings,
		    const struct request *request, struct error *error)
{
	if (is_cross_site(settings, request))
		return error_set(error, EACCES,
				 "a cross-site request, by its Origin or "
				 "Sec-Fetch-Site, may not use this route");
	if (peer_header(request->peer, "Sec-Purpose") != NULL)
		return error_set(error, EACCES,
				 "a prefetch may not use this route");
	return 0;
}
