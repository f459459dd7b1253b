/*
 * The server's event loop: it accepts connections, keeps their limits and
 * deadlines, and resumes their requests. The server's thread, once it runs.
 *
 * The library could accept too, but it spins when the host is out of
 * descriptors, its timeout never catches a client that trickles, and a fork
 * could fall between its accept() and our learning of the descriptor.
 */
#pragma once

#include "delivery/http/connection.h"

/** The connections beyond the slow requests are for quick ones. */
enum { SLOW_REQUESTS_MAX = 64, CONNECTIONS_MAX = SLOW_REQUESTS_MAX + 16 };

enum { ENDPOINT_PUBLIC, ENDPOINT_MEMBERS, ENDPOINT_COUNT };

struct endpoint {
	const struct settings *settings;
	/** The listening socket, which may become -1. */
	const int *fd;
	/** Sees each connection first, and may refuse it. May be NULL. */
	bool (*greet)(int fd);
};

/** Close it in either case. */
int
loop_open(const struct service *service, struct error *error);

/** What the endpoint refers to must last until the loop is closed. */
int
loop_add_endpoint(int index, struct endpoint endpoint, struct error *error);

/** Handles events, having waited for one until the deadline at most. */
void
loop_turn(int64_t deadline);

/** Whether the host has closed one of its descriptors. Only close it then. */
bool
loop_is_broken(void);

/** Cuts a file that is being opened if it has stalled. False if it has not. */
bool
loop_make_room_for_upload(void);

/** Ends a turn's wait. Any thread. */
void
loop_wake(void);

/** The newest connection, or NULL. */
const struct connection *
loop_connections(void);

/** Interrupts waits, and leaves those between requests only a moment. */
void
loop_hurry(void);

/** Cuts all connections, and waits for the jobs that have begun. */
void
loop_close(void);
