/*
 * The HTTP library, which has no thread or listener of its own here. Once
 * started, it is for the server's thread alone.
 */
#pragma once

#include "base/buffer.h"
#include "delivery/http/settings.h"

/** The library's side of a connection. */
struct peer;

enum { BODY_END = -1, BODY_BROKEN = -2, BODY_SIZE_UNKNOWN = -1 };

/** Each but the first gets what the first has returned. */
struct backend_events {
	void *(*opened)(struct peer *peer, int fd);
	/** The headers have come. The texts last until `completed`. */
	void (*began)(void *connection, const char *method, const char *path);
	void (*received)(void *connection, const char *bytes, size_t size);
	/** After the body and each peer_resume(). False hangs up. */
	bool (*awaits_reply)(void *connection);
	/** The size, BODY_END or BODY_BROKEN; 0 after peer_suspend(). */
	ssize_t (*read_body)(void *connection, char *to, size_t room);
	void (*completed)(void *connection, bool is_delivered);
	/** The library is about to close the descriptor. */
	void (*closed)(void *connection);
};

/** All zeroes is stopped. */
struct backend {
	struct MHD_Daemon *daemon;
	/** Readable when backend_run() has work. */
	int fd;
};

int
backend_start(struct backend *backend, const struct settings *settings,
	      const struct backend_events *events, struct error *error);

/** Cuts all connections, none of which is suspended. */
void
backend_stop(struct backend *backend);

/** Takes over the descriptor, and closes it if it fails. */
bool
backend_add(struct backend *backend, int fd, const union address *address,
	    socklen_t size);

/** Does what needs no waiting. Returns whether more of that is left. */
bool
backend_run(struct backend *backend);

/** Decodes %XX in place, and returns the new size. */
size_t
backend_unescape(char *text);

/** NULL when it is absent. */
const char *
peer_header(struct peer *peer, const char *name);

/** Appends that of Basic authentication, if there is one. */
void
peer_password(struct peer *peer, struct buffer *password);

/** Returns false to end the visit. */
typedef bool
argument_visitor(void *context, const char *name, size_t name_size,
		 const char *value, size_t value_size);

void
peer_visit_query(struct peer *peer, argument_visitor *visit, void *context);

/** The library leaves the connection alone between these two. */
void
peer_suspend(struct peer *peer);

void
peer_resume(struct peer *peer);

/** With a NULL value it is left out. */
struct header {
	const char *name, *value;
};

/** A NULL name ends the headers. The body comes from `read_body`. */
bool
peer_reply(struct peer *peer, unsigned status, const struct header *headers,
	   int64_t body_size);
