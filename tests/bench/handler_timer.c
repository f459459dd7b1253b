/*
 * Preloaded, it times whichever SIGPROF handler is installed, unknown to its
 * owner.
 */
#include <dlfcn.h>
#include <signal.h>
#include <stddef.h>
#include <time.h>

enum { TIMES_MAX = 1 << 16 };

/* For the FFI. */
int handler_time_count;
float handler_times_us[TIMES_MAX];
/** The `si_code` of the signals that count. */
int handler_time_code;

static void (*timed)(int, siginfo_t *, void *);

static void
time_handler(int signo, siginfo_t *info, void *context)
{
	struct timespec before, after;
	clock_gettime(CLOCK_MONOTONIC, &before);
	timed(signo, info, context);
	clock_gettime(CLOCK_MONOTONIC, &after);
	long ns = (after.tv_sec - before.tv_sec) * 1000000000 + after.tv_nsec -
		  before.tv_nsec;
	if (info->si_code == handler_time_code &&
	    handler_time_count < TIMES_MAX)
		handler_times_us[handler_time_count++] = (float)ns / 1000;
}

int
wrap_sigaction(int signo, const struct sigaction *action,
	       struct sigaction *old) __asm__("sigaction");

int
wrap_sigaction(int signo, const struct sigaction *action, struct sigaction *old)
{
	static int (*real)(int, const struct sigaction *, struct sigaction *);
	if (real == NULL)
		*(void **)&real = dlsym(RTLD_NEXT, "sigaction");
	struct sigaction wrapped;
	void (*previous)(int, siginfo_t *, void *) = timed;
	if (signo == SIGPROF && action != NULL &&
	    (action->sa_flags & SA_SIGINFO) != 0) {
		wrapped = *action;
		timed = action->sa_sigaction;
		wrapped.sa_sigaction = time_handler;
		action = &wrapped;
	}
	int status = real(signo, action, old);
	if (status == 0 && old != NULL && old->sa_sigaction == time_handler)
		old->sa_sigaction = previous;
	return status;
}
