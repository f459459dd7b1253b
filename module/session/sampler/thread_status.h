/* What /proc tells of another thread, without disturbing it. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/os/proc.h"
#include "reading/unwind/unwinder.h"

struct thread_file {
	/** -1 where the kernel has no such file. */
	int fd;
	char path[PROC_PATH_MAX];
};

struct thread_status {
	struct thread_file call, schedule, summary;
	/** How often it had given up the CPU, and lost it, at the last look. */
	uint64_t yield_count, preemption_count;
	double preempted_share;
};

/** A pid of 0 is this process. Close it in either case. */
int
thread_status_open(struct thread_status *status, pid_t pid, pid_t thread,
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

/** The same, for one look at a thread of this process. */
bool
thread_is_blocked(pid_t thread, struct registers *registers, long *call);

/** Zeroes where they are not known. */
struct thread_times {
	/** The second is how long it has been ready and waited for a CPU. */
	int64_t cpu_ns, delay_ns;
	uint64_t run_count;
};

struct thread_times
thread_status_times(struct thread_status *status);

/** True only if the thread is known to have no seccomp filter. */
bool
thread_is_unfiltered(pid_t thread);

/** Of a delay since the last call, the part that followed preemptions. */
int64_t
thread_status_preempted_ns(struct thread_status *status, int64_t delay_ns);
