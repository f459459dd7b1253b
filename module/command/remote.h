/*
 * Makes this process the profiler of another one, into which nothing is loaded.
 * For the command; there is no way back.
 */
#pragma once

#include "command/family.h"
#include "session/sampler/sampler.h"
#include "sources/backtrace/backtrace.h"

struct remote_options {
	pid_t pid;
	bool has_children, has_all_threads;
};

/** From now on, the sampler's sources of time read that process. */
int
remote_attach(struct sampler *sampler, struct remote_options options,
	      struct error *error);

/** Each call gets the pid, if there are several, and the process's VM. */
typedef int
remote_vm_visitor(const struct process *process, pid_t worker, void *argument);

/** Stops at the first call that fails. The lock is not held during a call. */
int
remote_visit_vms(remote_vm_visitor *visit, void *argument);

/** The stack of each sampled thread, as /profile/stack gives it. */
int
remote_stacks(bool as_json, struct buffer *out, struct error *error);

/* For the parts of this directory. */

extern struct family remote_family;
extern const struct source remote_source_running, remote_source_blocked;
