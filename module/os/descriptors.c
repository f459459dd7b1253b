/* The descriptors that a forked child closes. Any thread. */
#include "os/descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"

/* Above the sum of the limits on connections and on open object files. */
enum { TRACKED_MAX = 4096 };

static int tracked[TRACKED_MAX];
static int tracked_count;

/*
 * The signal for a descriptor's events, which is never sent without O_ASYNC,
 * serves as our mark. A library may have closed one that is still listed.
 */
bool
descriptor_is_ours(int fd)
{
	return fcntl(fd, F_GETSIG) == SIGPROF;
}

int
descriptor_track(int fd)
{
	fork_hold();
	if (fd >= 0 && tracked_count < TRACKED_MAX &&
	    fcntl(fd, F_SETSIG, SIGPROF) == 0)
		tracked[tracked_count++] = fd;
	fork_release();
	return fd;
}

void
descriptor_forget(int fd)
{
	fork_hold();
	for (int i = 0; i < tracked_count; i++) {
		if (tracked[i] == fd) {
			tracked[i] = tracked[--tracked_count];
			break;
		}
	}
	fork_release();
}

int
descriptor_track_and_release(int fd)
{
	fd = descriptor_track(fd);
	fork_release();
	return fd;
}

int
descriptor_open(const char *path, int flags, mode_t mode)
{
	return DESCRIPTOR_FROM(
		open(path, flags | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, mode));
}

int
descriptor_socket(int family)
{
	return DESCRIPTOR_FROM(
		socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
}

int
descriptor_close(int fd)
{
	if (fd < 0)
		return 0;
	fork_hold();
	descriptor_forget(fd);
	int status = close(fd);
	fork_release();
	return status;
}

void
descriptors_after_fork(void)
{
	while (tracked_count > 0) {
		if (descriptor_is_ours(tracked[--tracked_count]))
			close(tracked[tracked_count]);
	}
}

int
descriptors_poll(struct pollfd *events, size_t count, int64_t deadline)
{
	int64_t left = deadline - clock_ns(CLOCK_MONOTONIC);
	struct timespec timeout = timespec_from_ns(left > 0 ? left : 0);
	int ready = ppoll(events, count, &timeout, NULL);
	return ready < 0 && errno == EINTR ? 0 : ready;
}
