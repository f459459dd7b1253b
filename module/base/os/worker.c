/* Runs the jobs of each queue in order. Any thread. */
#include "base/os/worker.h"

#include "base/memory.h"
#include "base/os/futex.h"
#include "base/os/io_thread.h"
#include "base/os/lock.h"
#include "base/os/thread.h"
#include "base/util.h"

static const struct {
	const char *thread_name;
	/** Its jobs are refused memory past the limit of the work memory. */
	bool is_bounded;
} settings[JOB_QUEUE_COUNT] = {
	[JOB_EXPORT] = {"ljprof-export", true},
	[JOB_SCRAPE] = {"ljprof-scrape", true},
	[JOB_BACKTRACE] = {"ljprof-ask", false},
	[JOB_UPKEEP] = {"ljprof-worker", false},
};

/** Guards the lists of jobs, and whether they have threads. */
static struct lock lock = LOCK_INITIALIZER(LOCK_QUEUES);

static struct queue {
	struct job *jobs;
	bool has_thread;
	_Atomic pthread_t thread;
	/** The thread sleeps on this count. */
	_Atomic uint32_t changes;
} queues[JOB_QUEUE_COUNT];

/** Takes the first job that is due, or lowers `wake_at` to when one will be. */
static struct job *
take_job(struct queue *queue, int64_t *wake_at)
{
	int64_t now = clock_ns(CLOCK_MONOTONIC);
	for (struct job **at = &queue->jobs, *job; (job = *at) != NULL;
	     at = &job->next) {
		if (job->due <= now) {
			*at = job->next;
			return job;
		}
		*wake_at = MIN(*wake_at, job->due);
	}
	return NULL;
}

static void *
queue_run(void *argument)
{
	struct queue *queue = argument;
	queue->thread = pthread_self();
	/* So it can take no lock that those who wait for it may hold. */
	lock_note(WAIT_FOR_JOB, queue == &queues[JOB_UPKEEP]);
	lock_take(&lock);
	while (queue->jobs != NULL) {
		uint32_t seen = queue->changes;
		int64_t wake_at = DEADLINE_NEVER;
		struct job *job = take_job(queue, &wake_at);
		lock_release(&lock);
		if (job != NULL)
			job->run(job->argument);
		else
			futex_wait_while(&queue->changes, seen, wake_at);
		lock_take(&lock);
	}
	queue->thread = 0;
	queue->has_thread = false;
	lock_release(&lock);
	return NULL;
}

static bool
is_bounded(void)
{
	for (int i = 1; i < JOB_QUEUE_COUNT; i++) {
		if (queues[i].thread == pthread_self())
			return settings[i].is_bounded;
	}
	return io_thread_is_bounded();
}

int
worker_submit(struct job *job, int64_t delay_ns, struct error *error)
{
	struct queue *queue = &queues[job->queue];
	/* A handler of the host's may call exit(), which needs the queues. */
	sigset_t saved;
	thread_block_signals(&saved);
	lock_take(&lock);
	bool has_thread = queue->has_thread ||
			  thread_start(settings[job->queue].thread_name,
				       queue_run, queue, error) == 0;
	queue->has_thread = has_thread;
	struct job **place = &queue->jobs;
	while (*place != NULL && *place != job)
		place = &(*place)->next;
	if (*place == job) {
		job->due = MIN(job->due, deadline_in(delay_ns));
	} else if (has_thread) {
		job->due = deadline_in(delay_ns);
		job->next = NULL;
		*place = job;
	}
	queue->changes++;
	lock_release(&lock);
	pthread_sigmask(SIG_SETMASK, &saved, NULL);
	if (queue->thread != pthread_self())
		futex_wake(&queue->changes);
	return has_thread ? 0 : -1;
}

struct call {
	void (*run)(void *argument);
	void *argument;
	_Atomic uint32_t is_done;
};

static void
run_call(void *argument)
{
	struct call *call = argument;
	call->run(call->argument);
	futex_set(&call->is_done, true);
}

int
worker_call(void (*run)(void *argument), void *argument, struct error *error)
{
	if (worker_is_current()) {
		run(argument);
		return 0;
	}
	lock_check_order(WAIT_FOR_JOB);
	struct call call = {.run = run, .argument = argument};
	struct job job = {JOB_UPKEEP, run_call, .argument = &call};
	if (worker_submit(&job, 0, error) != 0)
		return -1;
	futex_wait_while(&call.is_done, false, DEADLINE_NEVER);
	return 0;
}

bool
worker_is_current(void)
{
	return queues[JOB_UPKEEP].thread == pthread_self();
}

__attribute__((constructor)) static void
bound_jobs(void)
{
	work_memory.is_bounded = is_bounded;
}

void
worker_after_fork(void)
{
	lock_create(&lock, LOCK_QUEUES);
	for (int i = 0; i < JOB_QUEUE_COUNT; i++)
		queues[i] = (struct queue){0};
	/* The parent's jobs will never free their blocks here. */
	work_memory.used = 0;
}
