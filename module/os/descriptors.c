/* The descriptors that a forked child closes. Any thread. */
#include "os/descriptors.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

/* Above the sum of the limits on connections and on open object files. */
enum { TRACKED_MAX = 4096 };

static pthread_mutex_t fork_lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static int tracked[TRACKED_MAX];
static int tracked_count;

void
fork_hold(void)
{
	pthread_mutex_lock(&fork_lock);
}

void
fork_release(void)
{
	pthread_mutex_unlock(&fork_lock);
}

int
descriptor_track(int fd)
{
	fork_hold();
	if (fd >= 0 && tracked_count < TRACKED_MAX)
		tracked[tracked_count++] = fd;
	fork_release();
	return fd;
}

void
descriptor_forget(int fd)
{
	fork_hold();
	for (int i = 0; i < tracked_count; i++) {
		if (tracked[i] == fd)
			tracked[i--] = tracked[--tracked_count];
	}
	fork_release();
}

int
descriptor_open(const char *path, int flags, mode_t mode)
{
	fork_hold();
	int fd = descriptor_track(
		open(path, flags | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, mode));
	fork_release();
	return fd;
}

int
descriptor_socket(int family)
{
	fork_hold();
	int fd = descriptor_track(
		socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
	fork_release();
	return fd;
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
	while (tracked_count > 0)
		close(tracked[--tracked_count]);
	/* The child's thread has a new id, so it cannot unlock the old one. */
	static const pthread_mutex_t unlocked =
		PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
	__builtin_memcpy(&fork_lock, &unlocked, sizeof(unlocked));
}

__attribute__((constructor)) static void
descriptors_on_load(void)
{
	pthread_atfork(fork_hold, fork_release, descriptors_after_fork);
}
