/* If we are killed at any point here, the kernel lets the thread run on. */
#include "command/stop.h"

#include <errno.h>
#include <sched.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "base/clock.h"

enum { EVENT_SHIFT = 8 };

/** Waking us from a sleep would take longer than most threads take to stop. */
#define SPIN_NS (NS_PER_MS / 10)

static siginfo_t
await_stop(pid_t thread)
{
	/* A stop that is left to be waited for keeps its signal if we die. */
	const int flags = WSTOPPED | WEXITED | WNOWAIT | __WALL;
	siginfo_t event = {0};
	int64_t deadline = deadline_in(SPIN_NS);
	while (waitid(P_PID, thread, &event, flags | WNOHANG) == 0 &&
	       event.si_pid == 0 && clock_ns(CLOCK_MONOTONIC) < deadline)
		sched_yield();
	while (event.si_pid == 0 && waitid(P_PID, thread, &event, flags) != 0 &&
	       errno == EINTR)
		continue;
	return event;
}

int
stop_begin(struct stop *stop, pid_t thread)
{
	*stop = (struct stop){.thread = thread};
	if (ptrace(PTRACE_SEIZE, thread, NULL, NULL) != 0)
		return errno;
	ptrace(PTRACE_INTERRUPT, thread, NULL, NULL);
	siginfo_t event = await_stop(thread);
	if (event.si_code != CLD_TRAPPED) {
		/* Its parent learns of its end only after we have. */
		waitid(P_PID, thread, &event, WEXITED | WNOHANG | __WALL);
		return ESRCH;
	}
	stop->signal =
		event.si_status >> EVENT_SHIFT == 0 ? event.si_status : 0;
	stop->was_asleep = arch_read_traced(thread, &stop->registers);
	return 0;
}

void
stop_resume(const struct stop *stop)
{
	/* This fails only for a thread that has been killed meanwhile. */
	if (ptrace(PTRACE_DETACH, stop->thread, NULL,
		   (void *)(long)stop->signal) != 0)
		waitid(P_PID, stop->thread, &(siginfo_t){0}, WEXITED | __WALL);
}
