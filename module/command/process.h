/* Another process, whose memory we read from outside. The command only. */
#pragma once

#include "base/error.h"
#include "reading/capture/walker.h"

struct process {
	struct peek_process memory;
	struct program program;
	/** Its `vm` is that of the last walk. */
	struct walker *walker;
	/** Its `global` is 0 if it has no VM, or none that we can read. */
	struct vm vm;
	/** The layout is a guess that has yet to walk a real stack. */
	bool is_unverified;
	uint8_t good_walks, failed_walks;
};

/** From /proc/PID/status. A number that is not there is negative. */
struct process_status {
	bool is_alive;
	long leader, tracer, user, group;
	/** Of system calls; an older kernel only tells if there are any. */
	long filters;
};

/** A pid of 0 is this process. */
struct process_status
process_status(pid_t pid);

/** A refusal names its cause and its cure. Close it in either case. */
int
process_open(struct process *process, pid_t pid, struct error *error);

void
process_close(struct process *process);

/** Whether it runs the program that it did, so has not called exec(). */
bool
process_is_same(const struct process *process);

/** Tells why it has refused us with that errno value. Returns -1. */
int
process_explain(pid_t pid, int code, struct error *error);
