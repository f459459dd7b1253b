/*
 * Queues of jobs, for all that reads files or takes long. Each queue has a
 * thread of its own while it has a job, and runs one job at a time to its end.
 * So a job that waits holds up only its own queue. Any thread.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/** A queue for each thing that a job may have to wait for. 0 is none. */
enum job_queue {
	/** Downloads, which wait for their clients. */
	JOB_EXPORT = 1,
	/** Answers that must not stand behind a download. */
	JOB_SCRAPE,
	/** What waits for the VM's thread. */
	JOB_BACKTRACE,
	/** Symbolization and eviction. Any other job may wait for these. */
	JOB_UPKEEP,
	JOB_QUEUE_COUNT
};

/** Set the first three fields. Its queue leaves it alone once it has begun. */
struct job {
	enum job_queue queue;
	void (*run)(void *argument);
	void *argument;
	int64_t due;
	struct job *next;
};

/** Queues the job, or brings it forward. Fails if no thread can be started. */
int
worker_submit(struct job *job, int64_t delay_ns, struct error *error);

/** Symbolizes in the queue of upkeep, whose stack is large, and waits. */
int
worker_call(void (*run)(void *argument), void *argument, struct error *error);

/** Whether the caller is a job of upkeep. */
bool
worker_is_current(void);

void
worker_after_fork(void);
