/* What a client sent, as routes see it. A connection's thread. */
#pragma once

#include <microhttpd.h>

#include "base/buffer.h"
#include "http/settings.h"

enum { BODY_SIZE_MAX = 16 << 10 };

struct route;

struct request {
	const struct settings *settings;
	const struct route *route;
	struct MHD_Connection *connection;
	struct buffer body;
	/** Set by request_read_options(), and owned by the request. */
	json_t *values;
	bool is_text;
	/** The option `worker`, or 0. It is taken out of the values. */
	pid_t worker;
	/** In a start for a whole group; see shared_starts.h. Owned. */
	json_t *group_start;
};

/** NULL when it is absent. */
const char *
request_header(const struct request *request, const char *name);

/** Joins the query with a body that is a form or a JSON object. */
int
request_read_options(struct request *request, struct error *error);

static inline struct options
request_options(const struct request *request)
{
	return (struct options){request->values, request->is_text};
}

static inline int
socket_of(struct MHD_Connection *connection)
{
	return MHD_get_connection_info(connection,
				       MHD_CONNECTION_INFO_CONNECTION_FD)
		->connect_fd;
}

void
request_destroy(struct request *request);
