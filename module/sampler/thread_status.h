/* What /proc tells of another thread of this process, without disturbing it. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "unwind/unwinder.h"

struct thread_file {
	/** -1 where the kernel has no such file. */
	int fd;
	char path[48];
};

struct thread_status {
	struct thread_file call, schedule;
};

/** Close it in either case. */
int
thread_status_open(struct thread_status *status, pid_t thread,
		   struct error *error);

void
thread_status_close(struct thread_status *status);

/**
 * False unless the thread is blocked. Gives its stack pointer and pc, and the
 * number of its system call, which is -1 in a page fault.
 */
bool
thread_status_blocked(struct thread_status *status, struct registers *registers,
		      long *call);

/**
 * How long it has been ready and waited for a CPU, or 0 if that is not known.
 */
int64_t
thread_status_delay_ns(struct thread_status *status);

/** True only if the thread is known to have no seccomp filter. */
bool
thread_is_unfiltered(pid_t thread);
