/*
 * Opens the task clock on a thread of its own, so that the caller's pause is
 * short.
 */
#include "sampler/task_clock.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "os/background.h"
#include "os/descriptors.h"

#define OPENING_TIMEOUT_NS (2 * NS_PER_MS)

static struct background opener;

static struct {
	pthread_mutex_t lock;
	pthread_cond_t settled;
	/**
	 * Changes with each start and stop, which outdates an opening under
	 * way.
	 */
	uint32_t turn;
	bool is_wanted;
	pid_t thread;
	int64_t interval_ns;
	_Atomic int fd;
	int failure;
} task;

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
	fork_hold();
	int fd = descriptor_track((int)syscall(SYS_perf_event_open, &attributes,
					       thread, -1, group_fd,
					       PERF_FLAG_FD_CLOEXEC));
	fork_release();
	struct f_owner_ex owner = {F_OWNER_TID, thread};
	if (fd < 0 || (fcntl(fd, F_SETOWN_EX, &owner) == 0 &&
		       fcntl(fd, F_SETSIG, SIGPROF) == 0 &&
		       fcntl(fd, F_SETFL, O_ASYNC) == 0))
		return fd;
	descriptor_close(fd);
	return -1;
}

static int64_t
opener_step(void)
{
	pthread_mutex_lock(&task.lock);
	uint32_t turn = task.turn;
	pid_t thread = task.is_wanted ? task.thread : 0;
	int64_t interval_ns = task.interval_ns;
	pthread_mutex_unlock(&task.lock);
	if (thread == 0)
		return BACKGROUND_DONE;
	int fd = open_event(thread, interval_ns, -1),
	    failure = fd < 0 ? errno : 0;
	pthread_mutex_lock(&task.lock);
	bool is_current = turn == task.turn;
	if (is_current) {
		task.is_wanted = false;
		task.failure = failure;
		task.fd = fd;
		if (fd >= 0)
			ioctl(fd, PERF_EVENT_IOC_ENABLE, 0);
		pthread_cond_signal(&task.settled);
	}
	pthread_mutex_unlock(&task.lock);
	if (!is_current)
		descriptor_close(fd);
	return BACKGROUND_DONE;
}

int
task_clock_start(pid_t thread, int64_t interval_ns)
{
	/*
	 * The kernel checks our rights first, then this bad descriptor, and
	 * both at once.
	 */
	open_event(thread, interval_ns, INT32_MAX);
	if (errno != EBADF)
		return errno;
	struct error error;
	pthread_mutex_lock(&task.lock);
	task.turn++;
	task.thread = thread;
	task.interval_ns = interval_ns;
	task.is_wanted = background_wake(&opener, &error) == 0;
	task.failure = task.is_wanted ? 0 : error.code;
	int64_t deadline = clock_ns(CLOCK_MONOTONIC) + OPENING_TIMEOUT_NS;
	while (task.is_wanted && clock_ns(CLOCK_MONOTONIC) < deadline)
		thread_wait_until(&task.settled, &task.lock, deadline);
	int failure = task.failure;
	pthread_mutex_unlock(&task.lock);
	return failure;
}

bool
task_clock_is_ticking(void)
{
	return task.fd >= 0;
}

void
task_clock_stop(void)
{
	pthread_mutex_lock(&task.lock);
	task.turn++;
	task.is_wanted = false;
	int fd = task.fd;
	task.fd = -1;
	pthread_mutex_unlock(&task.lock);
	if (fd < 0)
		return;
	/* A child that has not yet reached its exec keeps the event alive. */
	ioctl(fd, PERF_EVENT_IOC_DISABLE, 0);
	descriptor_close(fd);
}

static void
task_clock_reset(void)
{
	pthread_mutex_init(&task.lock, NULL);
	thread_condition_init(&task.settled);
	task.is_wanted = false;
	task.fd = -1;
	background_init(&opener, "ljprof-clock", opener_step);
}

__attribute__((constructor)) static void
task_clock_on_load(void)
{
	task_clock_reset();
	pthread_atfork(NULL, NULL, task_clock_reset);
}
