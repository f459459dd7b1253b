/* Builds and sends an answer. A connection's thread. */
#pragma once

#include <jansson.h>
#include <microhttpd.h>

#include "base/buffer.h"
#include "base/error.h"

#define CONTENT_TYPE_JSON "application/json"
#define CONTENT_TYPE_TEXT "text/plain; charset=utf-8"

#define HEADER_REPORT "Ljprof-Report"

struct reply {
	unsigned status;
	const char *content_type;
	struct buffer body;
	/** Not empty for a download. */
	char file_name[64];
	/** The value of the Allow header, or NULL. */
	const char *allowed_methods;
	/** Errors are told as Go's net/http/pprof tells them. */
	bool is_for_go;
	/** Of a body that is a profile. Owned. */
	json_t *report;
	/** A member gets that report in a header; others get its warnings. */
	bool is_for_member;
	/** In a group, whose next request may be for a worker that has gone. */
	bool ends_connection;
};

/** Takes over the value, which is NULL if memory ran out. */
int
reply_json(struct reply *reply, json_t *value, struct error *error);

/** Replaces the body. A status of 200 gives way to one that fits the code. */
void
reply_error(struct reply *reply, const struct error *error);

/** Takes over the body. */
enum MHD_Result
reply_send(struct reply *reply, struct MHD_Connection *connection);
