/* The clocks that drive sampling. Any thread. */
#include "sampler/cpu_timers.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "os/descriptors.h"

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

int
cpu_timers_start(struct cpu_timers *timers, struct cpu_account *account,
		 const struct target *target, struct error *shortfall,
		 struct error *error)
{
	*timers = (struct cpu_timers){account, target->thread_id,
				      .event_fd = -1, .turn = timers->turn + 1};
	if (target_create_timer(target, SIGPROF, NULL, &timers->timer) != 0)
		return error_from_errno(error, "cannot create a CPU timer");
	if (account->interval_ns < kernel_tick_ns()) {
		/* The kernel checks our rights before this bad descriptor. */
		open_event(timers->thread, account->interval_ns, INT32_MAX);
		timers->wants_event = errno == EBADF;
		if (!timers->wants_event)
			error_set(shortfall, errno,
				  "perf_event_open failed (%s)",
				  strerror(errno));
	}
	struct timespec interval = timespec_from_ns(account->interval_ns);
	if (timer_settime(timers->timer, 0,
			  &(struct itimerspec){interval, interval}, NULL) == 0)
		return 0;
	error_from_errno(error, "cannot set a CPU timer");
	cpu_timers_stop(timers);
	return -1;
}

void
cpu_timers_complete(struct cpu_timers *timers, pthread_mutex_t *lock)
{
	if (!timers->wants_event)
		return;
	struct cpu_timers asked = *timers;
	int64_t interval_ns = timers->account->interval_ns;
	pthread_mutex_unlock(lock);
	int fd = open_event(asked.thread, interval_ns, -1);
	pthread_mutex_lock(lock);
	if (!timers->wants_event || timers->turn != asked.turn) {
		descriptor_close(fd);
		return;
	}
	timers->wants_event = false;
	timers->event_fd = fd;
	timers->account->has_task_clock = fd >= 0;
	if (descriptor_is_ours(fd) && ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) != 0)
		timers->account->has_task_clock = false;
}

void
cpu_timers_check(struct cpu_timers *timers)
{
	if (timers->event_fd < 0 || descriptor_is_ours(timers->event_fd))
		return;
	descriptor_close(timers->event_fd);
	timers->event_fd = -1;
	timers->account->has_task_clock = false;
	timers->wants_event = true;
}

void
cpu_timers_stop(struct cpu_timers *timers)
{
	timer_delete(timers->timer);
	timers->wants_event = false;
	/* A child that has not yet reached its exec keeps the event alive. */
	if (descriptor_is_ours(timers->event_fd))
		ioctl(timers->event_fd, PERF_EVENT_IOC_DISABLE, 0);
	descriptor_close(timers->event_fd);
}
