/* Threads of our own. Any thread. */
#include "os/thread.h"

#include <errno.h>

#include "base/clock.h"

void
thread_block_signals(sigset_t *saved)
{
	sigset_t all;
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, saved);
}

void
thread_restore_signals(const sigset_t *saved)
{
	pthread_sigmask(SIG_SETMASK, saved, NULL);
}

static int
thread_create(pthread_t *thread, void *(*run)(void *), void *argument)
{
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, THREAD_STACK_SIZE);
	sigset_t saved;
	thread_block_signals(&saved);
	int status = pthread_create(thread, &attributes, run, argument);
	thread_restore_signals(&saved);
	pthread_attr_destroy(&attributes);
	return status;
}

int
thread_start(const char *name, void *(*run)(void *), void *argument,
	     struct error *error)
{
	pthread_t thread;
	errno = thread_create(&thread, run, argument);
	if (errno != 0)
		return error_from_errno(error, "cannot start thread %s", name);
	pthread_setname_np(thread, name);
	pthread_detach(thread);
	return 0;
}

bool
thread_call(void *(*run)(void *), void *argument)
{
	pthread_t thread;
	return thread_create(&thread, run, argument) == 0 &&
	       pthread_join(thread, NULL) == 0;
}

void
thread_condition_init(pthread_cond_t *condition)
{
	pthread_condattr_t attributes;
	pthread_condattr_init(&attributes);
	pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
	pthread_cond_init(condition, &attributes);
	pthread_condattr_destroy(&attributes);
}

void
thread_wait_until(pthread_cond_t *condition, pthread_mutex_t *lock,
		  int64_t deadline)
{
	struct timespec until = timespec_from_ns(deadline);
	pthread_cond_timedwait(condition, lock, &until);
}

void
thread_sleep(int64_t ns)
{
	struct timespec duration = timespec_from_ns(ns);
	nanosleep(&duration, NULL);
}
