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

int
thread_start(const char *name, void *(*run)(void *), void *argument,
	     struct error *error)
{
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, THREAD_STACK_SIZE);
	sigset_t saved;
	thread_block_signals(&saved);
	pthread_t thread;
	int status = pthread_create(&thread, &attributes, run, argument);
	pthread_sigmask(SIG_SETMASK, &saved, NULL);
	pthread_attr_destroy(&attributes);
	errno = status;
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
