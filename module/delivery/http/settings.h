/* The options of ljprof.serve(), checked. Any thread. */
#pragma once

#include <netinet/in.h>
#include <sys/types.h>
#include <sys/un.h>

#include "base/options.h"

union address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
	struct sockaddr_un local;
};

struct group;

struct settings {
	/** A copy of the options, which owns all that the fields point to. */
	json_t *values;
	union address address;
	mode_t socket_mode;
	bool shows_source;
	/** Each is NULL when not given. */
	const json_t *allowed_hosts;
	const char *token, *cert_path, *key_path, *group_path;
	/* The server sets the rest. */
	const struct group *group;
	/** For the private socket, on which the group's members ask. */
	bool is_for_members;
	/** There, what each answer says of this process. */
	json_t *(*describe_member)(void);
};

/** Destroy the settings in either case. */
int
settings_parse(struct options options, struct settings *settings,
	       struct error *error);

void
settings_destroy(struct settings *settings);

/** Takes an IPv4 or IPv6 address without brackets, or `localhost`. */
bool
address_parse(const char *host, int port, union address *address);

bool
address_is_loopback(const union address *address);
