/* Keeps our descriptors apart from the host's. Any thread. */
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
 * serves as our mark. The host or a library may have closed one that is listed.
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
	if (fd >= 0 && fcntl(fd, F_SETSIG, SIGPROF) == 0 &&
	    tracked_count < TRACKED_MAX)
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

/**
 * The host prints to a standard stream even if it has closed it, and whoever
 * holds a listed number would take the new descriptor for its own.
 */
static bool
is_reserved(int fd)
{
	for (int i = 0; i < tracked_count; i++) {
		if (tracked[i] == fd)
			return true;
	}
	return fd <= STDERR_FILENO;
}

static int
move_up(int fd)
{
	int lowest = fd + 1;
	while (is_reserved(lowest))
		lowest++;
	int moved = fcntl(fd, F_DUPFD_CLOEXEC, lowest);
	close(fd);
	if (moved < 0)
		errno = EMFILE;
	return moved;
}

int
descriptor_track_and_release(int fd)
{
	while (fd >= 0 && is_reserved(fd))
		fd = move_up(fd);
	if (descriptor_track(fd) >= 0 && !descriptor_is_ours(fd)) {
		/* Only memory can be lacking for the mark. */
		close(fd);
		errno = ENOMEM;
		fd = -1;
	}
	fork_release();
	return fd;
}

int
descriptor_open(const char *path, int flags, mode_t mode)
{
	return DESCRIPTOR_FROM(
		open(path, flags | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, mode));
}

bool
descriptor_restore(int *fd, const char *path, int flags,
		   const struct stat *file)
{
	if (*fd < 0 || descriptor_is_ours(*fd))
		return *fd >= 0;
	struct stat found;
	int fresh = descriptor_open(path, flags, 0);
	bool is_same =
		fresh >= 0 && (file == NULL || (fstat(fresh, &found) == 0 &&
						found.st_dev == file->st_dev &&
						found.st_ino == file->st_ino));
	descriptor_close(is_same ? *fd : fresh);
	if (is_same)
		*fd = fresh;
	return is_same;
}

int
descriptor_lost(struct error *error, const char *what)
{
	return error_set(error, EBADF,
			 "the host has closed ljprof's descriptor of %s", what);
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
	int status = -1;
	if (descriptor_is_ours(fd))
		status = close(fd);
	else
		errno = EBADF;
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
