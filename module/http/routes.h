/* The paths that give data or act on the profiler. A connection's thread. */
#pragma once

#include "http/reply.h"
#include "http/request.h"

struct route {
	const char *path;
	/** It changes something or disturbs the VM: no HEAD, no other site. */
	bool acts;
	/** Its body is a file of up to READ_SIZE_MAX bytes, not options. */
	bool takes_file;
	/** Ends with NULL. When there is no list, `answer` checks the names. */
	const char *const *options;
	int (*answer)(struct request *request, struct reply *reply,
		      struct error *error);
};

/** NULL when there is no such route. */
const struct route *
route_find(const char *path);
