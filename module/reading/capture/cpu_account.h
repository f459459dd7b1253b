/*
 * Keeps the account of a thread's CPU time, so that the weights of all ticks
 * add up to it. Signal-safe. See session/sampler/cpu_timers.h for the two
 * clocks.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

/** Where and when a signal of a clock has arrived. */
struct tick {
	uintptr_t pc;
	int64_t time_ns;
	/** It comes at the end of a system call or a page fault. */
	bool leaves_kernel;
};

struct cpu_account {
	clockid_t id;
	int64_t interval_ns;
	/** The interval is so short that the timer signals each kernel tick. */
	bool sees_each_tick;
	_Atomic bool has_task_clock;
	/** The clock's reading up to which weights have been handed out. */
	int64_t charged_ns;
	/** The system time and `charged_ns` at the last tick in the kernel. */
	int64_t system_ns, in_kernel_at_ns;
	/** Ticks of the task clock to pass over, since it has run ahead. */
	int64_t surplus;
	/** How much the jitter has made the task clock early. */
	int64_t lead_ns;
	struct tick latest_task_tick;
};

void
cpu_account_open(struct cpu_account *account, clockid_t clock,
		 int64_t interval_ns);

/** Hands out the whole intervals that have passed. */
int64_t
cpu_account_charge(struct cpu_account *account);

/** The weight of a tick; 0 if it takes no sample. */
int64_t
cpu_account_tick(struct cpu_account *account, const siginfo_t *info,
		 struct tick tick);
