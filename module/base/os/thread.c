/* Threads of our own. Any thread. */
#include "base/os/thread.h"

#include <errno.h>
#include <locale.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "base/clock.h"
#include "base/os/lock.h"
#include "base/os/malloc_preload.h"
#include "base/util.h"

/**
 * Carries the function to a new thread. It is not from malloc(), since a free()
 * would cost that thread an arena.
 */
static struct launch {
	_Atomic bool is_taken;
	void *(*run)(void *);
	void *argument;
} launches[64];

/** On the stack of a thread that runs. */
struct living {
	clockid_t clock;
	struct living *next;
};

/** Only our own threads take the lock. */
static struct threads {
	struct lock lock;
	struct living *living;
	int64_t ended_cpu_ns;
} threads = {.lock = LOCK_INITIALIZER(LOCK_THREADS)};

static void
note_start(struct living *self)
{
	pthread_getcpuclockid(pthread_self(), &self->clock);
	lock_take(&threads.lock);
	self->next = threads.living;
	threads.living = self;
	lock_release(&threads.lock);
}

static void
note_end(const struct living *self)
{
	lock_take(&threads.lock);
	struct living **link = &threads.living;
	while (*link != self)
		link = &(*link)->next;
	*link = self->next;
	threads.ended_cpu_ns += clock_ns(self->clock);
	lock_release(&threads.lock);
}

int64_t
threads_cpu_ns(void)
{
	lock_take(&threads.lock);
	int64_t ns = threads.ended_cpu_ns;
	for (const struct living *at = threads.living; at != NULL;
	     at = at->next)
		ns += clock_ns(at->clock);
	lock_release(&threads.lock);
	return ns;
}

void
threads_after_fork(void)
{
	threads = (struct threads){.lock = LOCK_INITIALIZER(LOCK_THREADS)};
}

void
thread_block_signals(sigset_t *saved)
{
	sigset_t all;
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, saved);
}

static void *
thread_main(void *given)
{
	struct launch *launch = given;
	void *(*run)(void *) = launch->run, *argument = launch->argument;
	launch->is_taken = false;
	if (&ljprof_preload_1 != NULL)
		ljprof_preload_1.ignore_thread();
	/*
	 * In any other locale, strerror() reads the environment. This one is
	 * built in, and needs no freeing.
	 */
	uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0));
	lock_note(ON_OWN_THREAD, 1);
	struct living self;
	note_start(&self);
	void *result = run(argument);
	note_end(&self);
	return result;
}

/** Returns an errno value. */
static int
create(pthread_t *thread, void *(*run)(void *), void *argument)
{
	struct launch *launch = launches;
	while (atomic_exchange(&launch->is_taken, true)) {
		if (++launch == launches + lengthof(launches))
			return EAGAIN;
	}
	launch->run = run;
	launch->argument = argument;
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, THREAD_STACK_SIZE);
	sigset_t saved;
	thread_block_signals(&saved);
	int status = pthread_create(thread, &attributes, thread_main, launch);
	pthread_sigmask(SIG_SETMASK, &saved, NULL);
	pthread_attr_destroy(&attributes);
	if (status != 0)
		launch->is_taken = false;
	return status;
}

int
thread_start(const char *name, void *(*run)(void *), void *argument,
	     struct error *error)
{
	/* Its first call reads TZ, and the application starts our first thread.
	 */
	static atomic_bool has_zone;
	if (!atomic_exchange(&has_zone, true))
		gmtime_r(&(time_t){0}, &(struct tm){0});
	pthread_t thread;
	errno = create(&thread, run, argument);
	if (errno == EAGAIN)
		return error_set(
			error, EAGAIN,
			"cannot start thread %s: the process is at its "
			"limit of threads (RLIMIT_NPROC, pids.max) or "
			"of address space",
			name);
	if (errno != 0)
		return error_from_errno(error, "cannot start thread %s", name);
	pthread_setname_np(thread, name);
	pthread_detach(thread);
	return 0;
}

void
thread_sleep(int64_t ns)
{
	struct timespec duration = timespec_from_ns(ns);
	nanosleep(&duration, NULL);
}
