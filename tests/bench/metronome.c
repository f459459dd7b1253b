/*
 * Sends SIGPROF on the clock that ljprof uses for short intervals. With an
 * empty handler that is the floor; it also drives the peers faster than their
 * own timers can.
 */
#include <fcntl.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static int clock_fd;

long metronome_signals;

static void
count_signal(int signo, siginfo_t *info, void *context)
{
	(void)signo;
	(void)info;
	(void)context;
	metronome_signals++;
}

/**
 * With `is_empty` the handler only counts; otherwise there is none, for a
 * profiler to claim.
 */
void
metronome_set_handler(int is_empty)
{
	struct sigaction empty = {.sa_sigaction = count_signal,
				  .sa_flags =
					  SA_SIGINFO | SA_RESTART | SA_ONSTACK},
			 none = {.sa_handler = SIG_IGN};
	sigaction(SIGPROF, is_empty ? &empty : &none, NULL);
}

int
metronome_start(long interval_ns)
{
	struct perf_event_attr attributes = {.size = sizeof(attributes),
					     .type = PERF_TYPE_SOFTWARE,
					     .config = PERF_COUNT_SW_TASK_CLOCK,
					     .sample_period = interval_ns,
					     .wakeup_events = 1,
					     .disabled = 1,
					     .exclude_kernel = 1,
					     .exclude_hv = 1};
	struct f_owner_ex owner = {F_OWNER_TID, gettid()};
	clock_fd = (int)syscall(SYS_perf_event_open, &attributes, 0, -1, -1, 0);
	if (clock_fd < 0 || fcntl(clock_fd, F_SETOWN_EX, &owner) != 0 ||
	    fcntl(clock_fd, F_SETSIG, SIGPROF) != 0 ||
	    fcntl(clock_fd, F_SETFL, O_ASYNC) != 0)
		return -1;
	return ioctl(clock_fd, PERF_EVENT_IOC_ENABLE, 0);
}

void
metronome_stop(void)
{
	close(clock_fd);
}
