/*
 * Sends SIGPROF to a thread as it uses CPU time. Any thread; the caller
 * serializes.
 *
 * A POSIX timer works everywhere, but fires only on the kernel's tick, with
 * which a program can keep step. So wherever it is allowed, a perf task clock
 * ticks in user code, and the timer stays beside it to carry the kernel's time
 * to the code that caused it.
 *
 * The task clock excludes the kernel, where its signal would cut sleeps short
 * and kill an exec.
 */
#pragma once

#include "analysis/profile/report.h"
#include "base/os/lock.h"
#include "reading/capture/sigprof.h"
#include "session/sampler/target.h"

struct cpu_timers {
	struct cpu_account *account;
	struct pacer *pacer;
	pid_t thread;
	/** The task clock is yet to be opened. */
	bool wants_event;
	/** Counts the starts, each of which outdates an opening under way. */
	uint32_t turn;
};

/** Opens the capture's account. Sets `shortfall` if there is no task clock. */
int
cpu_timers_start(struct cpu_timers *timers, struct cpu_capture *capture,
		 const struct target *target, struct error *shortfall,
		 struct error *error);

/**
 * Opens the task clock, if one is wanted. The kernel may take tens of
 * milliseconds over that, so the caller's lock is let go meanwhile.
 */
void
cpu_timers_complete(struct cpu_timers *timers, struct lock *lock);

/** Asks for a new task clock if the host has closed the descriptor. */
void
cpu_timers_check(struct cpu_timers *timers);

/** What times the samples now, or will in a moment. */
enum profile_timer
cpu_timers_kind(const struct cpu_timers *timers);

/** A tick may still be pending afterwards. */
void
cpu_timers_stop(struct cpu_timers *timers);
