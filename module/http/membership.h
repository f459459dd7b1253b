/*
 * A server's place in a group: the shared port, and its own private socket. Any
 * thread.
 */
#pragma once

#include "group/folder.h"
#include "http/daemon.h"
#include "http/listener.h"

struct membership {
	struct group group;
	/** For the private socket, which needs neither a token nor TLS. */
	struct settings settings;
	struct daemon daemon;
	int fd;
};

#define MEMBERSHIP_NONE                                                        \
	((struct membership){.group = {.folder_fd = -1, .ids_fd = -1},         \
			     .fd = -1})

/**
 * Opens the public port or gets it from a member, and takes part in what the
 * group is sampling. End the membership in either case.
 */
int
membership_begin(struct membership *membership, struct settings *settings,
		 struct listener *listener, struct server_info *info,
		 struct error *error);

/** Greets a connection to the private socket. False if it is to be closed. */
bool
membership_admit(int fd, const struct listener *listener);

/** Is no longer asked, but still answers those who have connected. */
void
membership_withdraw(const struct membership *membership);

/** Harmless for MEMBERSHIP_NONE. */
void
membership_end(struct membership *membership);
