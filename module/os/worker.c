/* Runs jobs by priority, and then in order. Any thread. */
#include "os/worker.h"

#include <errno.h>

#include "base/memory.h"
#include "base/util.h"
#include "os/futex.h"
#include "os/thread.h"

static struct worker {
	/** Guards the queue, and whether there is a thread. */
	pthread_mutex_t lock;
	struct job *queue;
	bool has_thread;
	_Atomic pthread_t thread;
	/** Of the job that runs. The worker's own. */
	enum job_priority priority;
	/** Every waiter sleeps on this count. */
	_Atomic uint32_t events;
} worker = {.lock = PTHREAD_MUTEX_INITIALIZER};

/** Takes the best job that is due, or lowers `wake_at` to when one will be. */
static struct job *
take_job(int64_t *wake_at)
{
	int64_t now = clock_ns(CLOCK_MONOTONIC);
	struct job **best = NULL;
	for (struct job **at = &worker.queue; *at != NULL; at = &(*at)->next) {
		if ((*at)->priority <= worker.priority)
			continue;
		*wake_at = MIN(*wake_at, (*at)->due);
		if ((*at)->due <= now &&
		    (best == NULL || (*at)->priority > (*best)->priority))
			best = at;
	}
	if (best == NULL)
		return NULL;
	struct job *job = *best;
	*best = job->next;
	return job;
}

static void
set_priority(enum job_priority priority)
{
	worker.priority = priority;
	work_memory.bounded_thread =
		priority == JOB_EXPORT || priority == JOB_SCRAPE
			? pthread_self()
			: 0;
}

static void
run_at(enum job_priority priority, void (*run)(void *), void *argument)
{
	enum job_priority interrupted = worker.priority;
	set_priority(priority);
	run(argument);
	set_priority(interrupted);
}

/** Runs one job that may interrupt the present one, if there is any. */
static bool
run_job(int64_t *wake_at)
{
	pthread_mutex_lock(&worker.lock);
	struct job *job = take_job(wake_at);
	pthread_mutex_unlock(&worker.lock);
	if (job == NULL)
		return false;
	run_at(job->priority, job->run, job->argument);
	return true;
}

static void *
worker_run(void *unused)
{
	worker.thread = pthread_self();
	for (bool has_jobs = true; has_jobs;) {
		uint32_t seen = worker.events;
		int64_t wake_at = DEADLINE_NEVER;
		if (!run_job(&wake_at))
			futex_wait_while(&worker.events, seen, wake_at);
		pthread_mutex_lock(&worker.lock);
		has_jobs = worker.has_thread = worker.queue != NULL;
		if (!has_jobs)
			worker.thread = 0;
		pthread_mutex_unlock(&worker.lock);
	}
	return unused;
}

/** The link to the job, or else the end of the queue. */
static struct job **
find_place(const struct job *job)
{
	struct job **place = &worker.queue;
	while (*place != NULL && *place != job)
		place = &(*place)->next;
	return place;
}

int
worker_submit(struct job *job, int64_t delay_ns, struct error *error)
{
	/* A handler of the host's may call exit(), which needs the worker. */
	sigset_t saved;
	thread_block_signals(&saved);
	pthread_mutex_lock(&worker.lock);
	bool has_thread = worker.has_thread =
		worker.has_thread ||
		thread_start("ljprof-worker", worker_run, NULL, error) == 0;
	struct job **place = find_place(job);
	if (*place == job) {
		job->due = MIN(job->due, deadline_in(delay_ns));
	} else if (has_thread) {
		job->due = deadline_in(delay_ns);
		job->next = NULL;
		*place = job;
	}
	pthread_mutex_unlock(&worker.lock);
	pthread_sigmask(SIG_SETMASK, &saved, NULL);
	worker_notify();
	return has_thread ? 0 : -1;
}

void
worker_cancel(struct job *job)
{
	pthread_mutex_lock(&worker.lock);
	struct job **place = find_place(job);
	if (*place == job)
		*place = job->next;
	pthread_mutex_unlock(&worker.lock);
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
	call->is_done = true;
	worker_notify();
}

int
worker_call(void (*run)(void *argument), void *argument, struct error *error)
{
	if (worker.thread == pthread_self()) {
		run_at(JOB_SYMBOLS, run, argument);
		return 0;
	}
	struct call call = {.run = run, .argument = argument};
	struct job job = {JOB_SYMBOLS, run_call, .argument = &call};
	if (worker_submit(&job, 0, error) != 0)
		return -1;
	worker_wait_while(&call.is_done, false, DEADLINE_NEVER);
	return 0;
}

bool
worker_wait_while(_Atomic uint32_t *word, uint32_t value, int64_t deadline)
{
	for (;;) {
		uint32_t seen = worker.events;
		int64_t wake_at = deadline;
		if (*word != value)
			return true;
		if (clock_ns(CLOCK_MONOTONIC) >= deadline)
			return false;
		if (worker.thread != pthread_self() || !run_job(&wake_at))
			futex_wait_while(&worker.events, seen, wake_at);
	}
}

bool
worker_is_current(void)
{
	return worker.thread == pthread_self();
}

void
worker_yield(void)
{
	int64_t ignored = DEADLINE_NEVER;
	int saved = errno;
	while (worker.thread == pthread_self() && run_job(&ignored))
		continue;
	errno = saved;
}

void
worker_notify(void)
{
	worker.events++;
	futex_wake(&worker.events);
}

void
worker_after_fork(void)
{
	worker = (struct worker){.lock = PTHREAD_MUTEX_INITIALIZER};
	/* The parent's jobs will never free their blocks here. */
	work_memory.bounded_thread = 0;
	work_memory.used = 0;
}
