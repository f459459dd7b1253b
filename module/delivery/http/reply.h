/* Builds and sends an answer. The server's thread. */
#pragma once

#include "analysis/format/format.h"
#include "delivery/http/backend.h"

#define CONTENT_TYPE_JSON "application/json"
#define CONTENT_TYPE_TEXT "text/plain; charset=utf-8"

#define HEADER_REPORT "Ljprof-Report"
#define HEADER_MEMBER "Ljprof-Member"

enum {
	HTTP_OK = 200,
	HTTP_BAD_REQUEST = 400,
	HTTP_UNAUTHORIZED = 401,
	HTTP_FORBIDDEN = 403,
	HTTP_NOT_FOUND = 404,
	HTTP_METHOD_NOT_ALLOWED = 405,
	HTTP_CONFLICT = 409,
	HTTP_CONTENT_TOO_LARGE = 413,
	HTTP_SERVICE_UNAVAILABLE = 503,
};

struct reply {
	unsigned status;
	const char *content_type;
	struct buffer body;
	/** It is sent while it is written, so its size is not known. */
	bool is_streamed;
	/** Of a body that is a profile, or NULL. With it comes the report. */
	const struct format *format;
	struct report report;
	/** The value of the Allow header, or NULL. */
	const char *allowed_methods;
	/** Errors are told as Go's net/http/pprof tells them. */
	bool is_for_go;
	/** A member gets the report in a header; others get its warnings. */
	bool is_for_member;
	/** Gives the value of HEADER_MEMBER. May be NULL. */
	json_t *(*describe_member)(void);
	/** In a group, whose next request may be for a worker that has gone. */
	bool ends_connection;
};

/** Takes over the value, which is NULL if memory ran out. */
int
reply_json(struct reply *reply, json_t *value, struct error *error);

/** Replaces the body. A status of 200 gives way to one that fits the code. */
void
reply_error(struct reply *reply, const struct error *error);

/** Keep the reply until it has been delivered. */
bool
reply_send(const struct reply *reply, struct peer *peer);
