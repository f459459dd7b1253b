/*
 * The thread ljprof-worker and its queue: all that reads files or takes long
 * runs there. It exists only while a job is queued. Any thread.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/**
 * While a job waits or yields, those of a higher priority run in its place. The
 * first two are refused memory past the limit of the work memory.
 */
enum job_priority {
	JOB_EXPORT = 1,
	JOB_SCRAPE,
	JOB_BACKTRACE,
	JOB_UPKEEP,
	JOB_SYMBOLS
};

/** Set the first three fields. The worker leaves it alone once it has begun. */
struct job {
	enum job_priority priority;
	void (*run)(void *argument);
	void *argument;
	int64_t due;
	struct job *next;
};

/** Queues the job, or brings it forward. Fails if no thread can be started. */
int
worker_submit(struct job *job, int64_t delay_ns, struct error *error);

/** Takes the job out of the queue, if it is there. */
void
worker_cancel(struct job *job);

/** Symbolizes on the worker, whose stack is large enough, and waits for it. */
int
worker_call(void (*run)(void *argument), void *argument, struct error *error);

/**
 * Waits while the word is `value`; false at the deadline. Whoever changes the
 * word calls worker_notify(). A job holds no lock that a higher one takes.
 */
bool
worker_wait_while(_Atomic uint32_t *word, uint32_t value, int64_t deadline);

/** Whether the caller is the worker. */
bool
worker_is_current(void);

/** Runs the more urgent jobs that are due. Other threads return at once. */
void
worker_yield(void);

/** For the steps of a long loop that holds no lock. */
static inline void
worker_yield_at(uint64_t step)
{
	if (step % 1024 == 1023)
		worker_yield();
}

/** Signal-safe. */
void
worker_notify(void);

void
worker_after_fork(void);
