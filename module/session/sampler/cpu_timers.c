/* The clocks that drive sampling. Any thread. */
#include "session/sampler/cpu_timers.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/os/descriptors.h"
#include "session/sampler/thread_status.h"

/**
 * A longer interval is counted off in steps, so that neither the jitter nor a
 * signal that is lost in the kernel moves a sample far.
 */
#define STEP_MAX_NS (20 * NS_PER_MS)
/** Beyond this the steps would cost out of all proportion to the samples. */
#define EVENT_INTERVAL_MAX_NS (10 * NS_PER_SECOND)

static int64_t
divide_up(int64_t dividend, int64_t divisor)
{
	return (dividend + divisor - 1) / divisor;
}

static int
open_event(pid_t thread, int64_t interval_ns, int group_fd)
{
	struct perf_event_attr attributes = {
		.size = sizeof(attributes),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_TASK_CLOCK,
		.sample_period = interval_ns,
		.wakeup_events = 1,
		.disabled = 1,
		/* A signal raised in the kernel would break sleeps and exec. */
		.exclude_kernel = 1,
		.exclude_hv = 1,
	};
	int fd = DESCRIPTOR_FROM((int)syscall(SYS_perf_event_open, &attributes,
					      thread, -1, group_fd,
					      PERF_FLAG_FD_CLOEXEC));
	struct f_owner_ex owner = {F_OWNER_TID, thread};
	if (fd < 0 || (fcntl(fd, F_SETOWN_EX, &owner) == 0 &&
		       fcntl(fd, F_SETSIG, SIGPROF) == 0 &&
		       fcntl(fd, F_SETFL, O_ASYNC) == 0))
		return fd;
	descriptor_close(fd);
	return -1;
}

/**
 * A seccomp filter may kill for perf_event_open, and cannot be asked. Whoever
 * wants an interval below the tick takes that risk.
 */
static bool
may_open_event(const struct cpu_timers *timers, bool is_below_tick)
{
	return is_below_tick ||
	       (thread_is_unfiltered((pid_t)syscall(SYS_gettid)) &&
		thread_is_unfiltered(timers->thread));
}

static bool
can_have_event(const struct cpu_timers *timers, int64_t interval_ns,
	       struct error *shortfall)
{
	if (interval_ns > EVENT_INTERVAL_MAX_NS ||
	    !may_open_event(timers, interval_ns < kernel_tick_ns()))
		return false;
	/* The kernel checks our rights before this bad descriptor. */
	open_event(timers->thread, interval_ns, INT32_MAX);
	if (errno == EBADF)
		return true;
	error_set(shortfall, errno, "perf_event_open failed (%s)",
		  strerror(errno));
	return false;
}

int
cpu_timers_start(struct cpu_timers *timers, struct cpu_capture *capture,
		 const struct target *target, struct error *shortfall,
		 struct error *error)
{
	*timers = (struct cpu_timers){&capture->account, &capture->pacer,
				      target->thread_id,
				      .turn = timers->turn + 1};
	if (target_create_timer(target, SIGPROF, NULL, &timers->pacer->timer) !=
	    0)
		return error_from_errno(error, "cannot create a CPU timer");
	int64_t step_ns = capture->interval_ns;
	timers->wants_event = can_have_event(timers, step_ns, shortfall);
	if (timers->wants_event)
		step_ns = divide_up(step_ns, divide_up(step_ns, STEP_MAX_NS));
	cpu_account_open(timers->account, target->cpu_clock, step_ns);
	pacer_open(timers->pacer, timers->account);
	struct timespec interval = timespec_from_ns(step_ns);
	if (timer_settime(timers->pacer->timer, 0,
			  &(struct itimerspec){interval, interval}, NULL) == 0)
		return 0;
	error_from_errno(error, "cannot set a CPU timer");
	cpu_timers_stop(timers);
	return -1;
}

void
cpu_timers_complete(struct cpu_timers *timers, struct lock *lock)
{
	if (!timers->wants_event)
		return;
	struct cpu_timers asked = *timers;
	int64_t period_ns = timers->pacer->period_ns;
	bool is_below_tick = timers->account->sees_each_tick;
	lock_release(lock);
	int fd = may_open_event(&asked, is_below_tick)
			 ? open_event(asked.thread, period_ns, -1)
			 : -1;
	lock_take(lock);
	if (!timers->wants_event || timers->turn != asked.turn) {
		descriptor_close(fd);
		return;
	}
	timers->wants_event = false;
	timers->pacer->event_fd = fd;
	timers->account->has_task_clock = fd >= 0;
	if (descriptor_is_ours(fd) && ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) != 0)
		timers->account->has_task_clock = false;
}

void
cpu_timers_check(struct cpu_timers *timers)
{
	if (timers->pacer->event_fd < 0 ||
	    descriptor_is_ours(timers->pacer->event_fd))
		return;
	descriptor_close(timers->pacer->event_fd);
	timers->pacer->event_fd = -1;
	timers->account->has_task_clock = false;
	timers->wants_event = true;
}

enum profile_timer
cpu_timers_kind(const struct cpu_timers *timers)
{
	return timers->wants_event || timers->account->has_task_clock
		       ? TIMER_PERF
		       : TIMER_TICK;
}

void
cpu_timers_stop(struct cpu_timers *timers)
{
	timer_delete(timers->pacer->timer);
	timers->wants_event = false;
	/* A child that has not yet reached its exec keeps the event alive. */
	if (descriptor_is_ours(timers->pacer->event_fd))
		ioctl(timers->pacer->event_fd, PERF_EVENT_IOC_DISABLE, 0);
	descriptor_close(timers->pacer->event_fd);
}
