/* Keeps our descriptors apart from the host's. Any thread. */
#include "base/os/descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/os/futex.h"
#include "base/os/io_thread.h"
#include "base/os/thread.h"

#define CHILD_TIMEOUT_NS (100 * NS_PER_MS)

/* Above the sum of the limits on connections and on open object files. */
enum { TRACKED_MAX = 4096 };

static struct {
	int fd;
	/** It is on a disk that the user has chosen. */
	bool may_stall;
} tracked[TRACKED_MAX];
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

static int
track(int fd, bool may_stall)
{
	fork_hold();
	if (fd >= 0 && fcntl(fd, F_SETSIG, SIGPROF) == 0 &&
	    tracked_count < TRACKED_MAX) {
		tracked[tracked_count].fd = fd;
		tracked[tracked_count++].may_stall = may_stall;
	}
	fork_release();
	return fd;
}

int
descriptor_track(int fd)
{
	return track(fd, false);
}

void
descriptor_forget(int fd)
{
	fork_hold();
	for (int i = 0; i < tracked_count; i++) {
		if (tracked[i].fd == fd) {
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
		if (tracked[i].fd == fd)
			return true;
	}
	return fd <= STDERR_FILENO;
}

/** Has the fork lock, but lets go of it to close a file. */
static int
move_up(int fd, bool is_file)
{
	int lowest = fd + 1;
	while (is_reserved(lowest))
		lowest++;
	int moved = fcntl(fd, F_DUPFD_CLOEXEC, lowest);
	if (is_file)
		fork_release();
	close(fd);
	if (is_file)
		fork_hold();
	if (moved < 0)
		errno = EMFILE;
	return moved;
}

static int
track_and_release(int fd, bool is_file)
{
	while (fd >= 0 && is_reserved(fd))
		fd = move_up(fd, is_file);
	track(fd, is_file && io_thread_is_current());
	fork_release();
	if (fd < 0 || descriptor_is_ours(fd))
		return fd;
	/* Only memory can be lacking for the mark. */
	close(fd);
	errno = ENOMEM;
	return -1;
}

int
descriptor_track_and_release(int fd)
{
	return track_and_release(fd, false);
}

int
descriptor_open(const char *path, int flags, mode_t mode)
{
	fork_enter_open();
	int fd = open(path, flags | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, mode);
	fork_hold();
	fd = track_and_release(fd, true);
	fork_leave_open();
	return fd;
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
	int status = -1;
	/* It stays listed meanwhile, so no other of ours gets the number. */
	if (descriptor_is_ours(fd))
		status = close(fd);
	else
		errno = EBADF;
	descriptor_forget(fd);
	return status;
}

/** What a forked child has yet to close. They are still listed. */
static struct {
	int fds[TRACKED_MAX];
	_Atomic uint32_t count;
} inherited;

static void *
close_inherited(void *unused)
{
	for (uint32_t i = 0; i < inherited.count; i++)
		descriptor_close(inherited.fds[i]);
	futex_set(&inherited.count, 0);
	return unused;
}

void
descriptors_after_fork(void)
{
	struct error ignored;
	uint32_t count = 0;
	for (int i = tracked_count; i-- > 0;) {
		if (tracked[i].may_stall)
			inherited.fds[count++] = tracked[i].fd;
		else
			descriptor_close(tracked[i].fd);
	}
	inherited.count = count;
	if (count > 0 &&
	    thread_start("ljprof-io", close_inherited, NULL, &ignored) == 0)
		futex_wait_while(&inherited.count, count,
				 deadline_in(CHILD_TIMEOUT_NS));
}

int
descriptors_poll(struct pollfd *events, size_t count, int64_t deadline)
{
	int64_t left = deadline - clock_ns(CLOCK_MONOTONIC);
	struct timespec timeout = timespec_from_ns(left > 0 ? left : 0);
	int ready = ppoll(events, count, &timeout, NULL);
	return ready < 0 && errno == EINTR ? 0 : ready;
}
