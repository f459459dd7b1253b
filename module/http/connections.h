/*
 * Accepts connections and keeps their limits and deadlines. Any thread.
 *
 * libmicrohttpd could do both, but it spins when the host is out of
 * descriptors, its timeout never catches a client that trickles, and a fork
 * could fall between its accept() and our learning of the descriptor.
 */
#pragma once

#include "base/clock.h"
#include "http/settings.h"

enum {
	CONNECTIONS_MAX = 64,
	/** So many more are let in, only to be told that the server is full. */
	SURPLUS_MAX = 16,
};

/** For a whole request to arrive, also on a connection that is kept alive. */
#define REQUEST_TIMEOUT_NS (10 * NS_PER_SECOND)
/** A connection with this much timeout is never cut. */
#define ENDLESS_TIMEOUT_NS (INT64_MAX / 2)

/**
 * Returns a descriptor for libmicrohttpd to own, which a forked child will
 * close, or -1 with errno set: ECONNABORTED if there was no room for it.
 */
int
connection_accept(int listener, union address *peer, socklen_t *peer_size);

bool
connection_is_surplus(int fd);

/** Moves the deadline to so long from now. */
void
connection_set_timeout(int fd, int64_t ns);

/** Call it before the descriptor is closed. */
void
connection_release(int fd);

/** Leaves those that are between requests only a moment. */
void
connections_hurry(void);

/** Cuts those past their deadline. Returns whether any is still open. */
bool
connections_expire(void);

/** Waits, and returns true at once if the peer leaves or the server closes. */
bool
connection_wait_for_hangup(int fd, int closing_fd, int64_t ns);

/** Discards input for a moment: closing over it would destroy our answer. */
void
connection_drain(int fd);
