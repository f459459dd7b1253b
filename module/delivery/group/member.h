/*
 * A server's place in a group: the shared port, and its own private socket. The
 * server's thread gets both and keeps them, so the application never touches
 * the directory, and nobody waits for a lock that a stopped process may hold.
 */
#pragma once

#include "delivery/group/client.h"
#include "delivery/http/listener.h"

struct member {
	struct group group;
	/** For the private socket, which needs neither a token nor TLS. */
	struct settings settings;
	int fd;
	const struct settings *public_settings;
	struct listener *listener;
	/** Of a public Unix socket. */
	struct stat public_file;
	int64_t check_at;
	/** Without the port, it asks the others in ever longer rounds. */
	struct port_search {
		struct group_client client;
		bool is_asking;
		int round;
		/** Rounds on end in which a stranger had the port. */
		int refusal_count;
		int64_t began_at, next_round_at;
	} search;
	/** For the thread that starts the server. Written once. */
	struct {
		_Atomic uint32_t is_known;
		struct server_info info;
		struct error error;
	} outcome;
};

#define MEMBER_NONE ((struct member){GROUP_NONE, .fd = -1})

/** Touches no file. The settings and the listener must outlast it. */
void
member_create(struct member *member, struct settings *settings,
	      struct listener *listener);

/**
 * Joins, gets the port, takes part in what the group is sampling, and restores
 * what a cleaner removes. Returns when to call it again.
 */
int64_t
member_tend(struct member *member);

/**
 * For the thread that starts the server: waits briefly for the join. One that
 * is merely held up is no failure, and goes on, provided that the URL is known.
 */
int
member_await(struct member *member, struct server_info *info,
	     struct error *error);

/** Greets a connection to the private socket. False if it is to be closed. */
bool
member_admit(struct member *member, int fd);

/** The last of its tending, so that there is a directory to hand over to. */
void
member_begin_leaving(struct member *member);

/** Is no longer asked, but still answers those who have connected. */
void
member_withdraw(struct member *member);

/** After it has withdrawn. Harmless for MEMBER_NONE. */
void
member_leave(struct member *member);
