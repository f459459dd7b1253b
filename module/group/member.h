/*
 * A server's place in a group: the shared port, and its own private socket. Any
 * thread.
 */
#pragma once

#include "group/directory.h"
#include "http/listener.h"

struct member {
	struct group group;
	/** For the private socket, which needs neither a token nor TLS. */
	struct settings settings;

	int fd;
};

#define MEMBER_NONE                                                            \
	((struct member){                                                      \
		{.directory_fd = -1, .ids_fd = -1},                            \
		{.address.any.sa_family = AF_UNIX, .is_for_members = true},    \
		-1})

/**
 * Opens the public port or gets it from a member, and takes part in what the
 * group is sampling. Leave in either case.
 */
int
member_join(struct member *member, struct settings *settings,
	    struct listener *listener, struct server_info *info,
	    struct error *error);

/** Greets a connection to the private socket. False if it is to be closed. */
bool
member_admit(int fd, const struct listener *listener);

/** Is no longer asked, but still answers those who have connected. */
void
member_withdraw(const struct member *member);

/** After it has withdrawn. Harmless for MEMBER_NONE. */
void
member_leave(struct member *member);
