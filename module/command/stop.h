/*
 * Stops a running thread of another process for a moment. We are its tracer
 * only for that long, so at any other time it takes its signals by itself.
 */
#pragma once

#include <sys/types.h>

#include "reading/arch/arch.h"

struct stop {
	pid_t thread;
	/** The one that it was about to take, or 0. */
	int signal;
	struct registers registers;
	/** It had just gone to sleep in a system call, so was not running. */
	bool was_asleep;
};

/** Returns 0, or an errno value. After 0, the same thread must resume it. */
int
stop_begin(struct stop *stop, pid_t thread);

void
stop_resume(const struct stop *stop);
