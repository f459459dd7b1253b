/* The paths that give data or act on the profiler. A connection's thread. */
#pragma once

#include "http/reply.h"
#include "http/request.h"

typedef int
route_answer(struct request *request, struct reply *reply, struct error *error);

struct route {
	const char *path;
	/**
	 * Ends with NULL. When there is no list, the answer checks the names.
	 */
	const char *const *options;
	/**
	 * For this process, and for a group. Without the second, any member
	 * answers.
	 */
	route_answer *answer, *gather;
	/** Of the profile that it starts or means. */
	enum profile_origin origin;
	enum profile_measure view;
	/** It changes something or disturbs the VM: no HEAD, no other site. */
	bool acts;
	/** Its body is a file of up to READ_SIZE_MAX bytes, not options. */
	bool takes_file;
	bool is_for_members;
};

/** NULL when there is no such route. */
const struct route *
route_find(const char *path);
