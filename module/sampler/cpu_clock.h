/*
 * Sends SIGPROF to the VM's thread as it uses CPU time, and keeps the account
 * of that time, so that the weights of all ticks add up to it.
 *
 * A POSIX timer works everywhere, but fires only on the kernel's tick. For
 * shorter intervals a perf task clock ticks in user code, and the timer stays
 * beside it to carry the kernel's time to the code that caused it.
 */
#pragma once

#include <signal.h>

#include "sampler/target.h"

/** Where and when a signal of the clock has arrived. */
struct tick {
	uintptr_t pc;
	int64_t time_ns;
};

struct cpu_clock {
	clockid_t id;
	int64_t interval_ns;
	/** The clock's reading up to which weights have been handed out. */
	int64_t charged_ns;
	/** The system time and `charged_ns` at the last tick in the kernel. */
	int64_t system_ns, in_kernel_at_ns;
	/** Ticks of the task clock to pass over, since it has run ahead. */
	int64_t surplus;
	struct tick latest_task_tick;
	timer_t timer;
	bool has_timer;
	/** Why there is no task clock, if one was wanted. */
	int task_clock_errno;
};

/** Opens the account, with no timer. */
void
cpu_clock_init(struct cpu_clock *clock, const struct target *target,
	       int64_t interval_ns);

int
cpu_clock_arm(struct cpu_clock *clock, const struct target *target,
	      struct error *error);

/** A tick may still be pending afterwards. */
void
cpu_clock_disarm(struct cpu_clock *clock);

/** Hands out the whole intervals that have passed. Signal-safe. */
int64_t
cpu_clock_charge(struct cpu_clock *clock);

/** Whether the signal comes from a clock like ours. Signal-safe. */
static inline bool
cpu_clock_is_tick(const siginfo_t *info)
{
	return info->si_code == SI_TIMER || info->si_code == POLL_IN;
}

/** The weight of a tick; 0 if it takes no sample. Signal-safe. */
int64_t
cpu_clock_tick(struct cpu_clock *clock, const siginfo_t *info,
	       struct tick tick);
