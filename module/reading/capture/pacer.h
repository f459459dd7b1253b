/*
 * Varies the task clock's period, so that samples keep step with no program.
 * Signal-safe. See session/sampler/cpu_timers.h for the two clocks.
 *
 * Each interval has one sample, at an offset that moves on by the golden ratio.
 * That covers the phases of a periodic program more evenly than chance does.
 */
#pragma once

#include "reading/capture/cpu_account.h"

struct pacer {
	timer_t timer;
	/** The task clock, or -1. */
	_Atomic int event_fd;
	_Atomic int64_t period_ns;
	/** When the last signal was due, and what setting a period loses. */
	int64_t due_ns, lost_ns;
	/** Until the offset moves. */
	int64_t signals_left;
	/** A fraction of 2^32. */
	uint32_t offset;
	uint64_t random;
	/** The timer runs freely until the account has charged up to this. */
	int64_t timer_needed_until_ns;
};

/** For a task clock that starts with the account's interval as its period. */
void
pacer_open(struct pacer *pacer, const struct cpu_account *account);

/** The time from this signal to the next. Sets no clock. */
int64_t
pacer_next_period(struct pacer *pacer, int64_t interval_ns);

/** Takes a signal of either clock, and returns its weight. */
int64_t
pacer_tick(struct pacer *pacer, struct cpu_account *account,
	   const siginfo_t *info, struct tick tick);
