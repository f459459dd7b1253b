/*
 * Makes this process the profiler of another one, into which nothing is loaded.
 * For the command; there is no way back.
 */
#pragma once

#include "command/process_tree.h"
#include "session/sampler/sampler.h"

struct remote_options {
	pid_t pid;
	bool has_children, has_all_threads;
};

/** Once it has succeeded, `remote_subject` stands for that process. */
int
remote_attach(struct remote_options options, struct error *error);

extern const struct subject remote_subject;

/* For the parts of this directory. */

extern const struct source remote_source_running, remote_source_blocked;
