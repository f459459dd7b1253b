/* Whole files. Any thread. */
#include "os/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "os/descriptors.h"

enum { READ_STEP = 16 << 10, PIPE_TIMEOUT_MS = 2000 };

/** Reads to the end, because files under /proc do not know their size. */
static int
read_to_end(int fd, size_t limit, struct buffer *out)
{
	for (size_t total = 0; total <= limit;) {
		size_t size = out->size;
		char *room = buffer_extend(out, READ_STEP);
		if (room == NULL) {
			errno = ENOMEM;
			return -1;
		}
		ssize_t got = read(fd, room, READ_STEP);
		buffer_truncate(out, size + (got > 0 ? got : 0));
		if (got == 0)
			return 0;
		if (got < 0 && errno != EINTR)
			return -1;
		total += out->size - size;
	}
	errno = EFBIG;
	return -1;
}

int
file_read(const char *path, size_t limit, struct buffer *out,
	  struct error *error)
{
	struct stat status;
	if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
		return error_set(error, EINVAL, "%s: not a regular file", path);
	int fd = descriptor_open(path, O_RDONLY, 0);
	int result = fd < 0 ? -1 : read_to_end(fd, limit, out);
	if (result != 0)
		error_from_errno(error, "%s", path);
	descriptor_close(fd);
	return result;
}

static int
write_all(int fd, const void *bytes, size_t size)
{
	const char *next = bytes;
	while (size > 0) {
		ssize_t written = write(fd, next, size);
		if (written >= 0) {
			next += written;
			size -= written;
		} else if (errno == EAGAIN) {
			struct pollfd room = {.fd = fd, .events = POLLOUT};
			if (poll(&room, 1, PIPE_TIMEOUT_MS) == 0)
				return -1;
		} else if (errno != EINTR) {
			return -1;
		}
	}
	return 0;
}

int
file_write_all(int fd, const void *bytes, size_t size)
{
	/* A closed pipe or a size limit must fail the write, not the host. */
	sigset_t fatal, saved;
	sigemptyset(&fatal);
	sigaddset(&fatal, SIGPIPE);
	sigaddset(&fatal, SIGXFSZ);
	pthread_sigmask(SIG_BLOCK, &fatal, &saved);
	int status = write_all(fd, bytes, size), cause = errno;
	if (status != 0 && (cause == EPIPE || cause == EFBIG))
		sigtimedwait(&fatal, NULL, &(struct timespec){0});
	pthread_sigmask(SIG_SETMASK, &saved, NULL);
	errno = cause;
	return status;
}

static int
write_and_close(int fd, const struct buffer *content)
{
	if (fd < 0)
		return -1;
	if (file_write_all(fd, content->data, content->size) == 0)
		return descriptor_close(fd);
	int cause = errno;
	descriptor_close(fd);
	errno = cause;
	return -1;
}

int
file_replace(const char *path, const struct buffer *content,
	     struct error *error)
{
	struct stat old;
	bool exists = stat(path, &old) == 0;
	if (exists && !S_ISREG(old.st_mode)) {
		/* Renaming would replace /dev/stdout itself. */
		if (write_and_close(descriptor_open(path, O_WRONLY, 0),
				    content) != 0)
			return error_from_errno(error, "%s", path);
		return 0;
	}
	char resolved[PATH_MAX], temporary[PATH_MAX + 32];
	const char *target = realpath(path, resolved) != NULL ? resolved : path;
	snprintf(temporary, sizeof(temporary), "%s.%llx.tmp", target,
		 (long long)clock_ns(CLOCK_REALTIME));
	int fd = descriptor_open(temporary, O_WRONLY | O_CREAT | O_EXCL,
				 exists ? old.st_mode & 0777 : 0666);
	if (write_and_close(fd, content) == 0 && rename(temporary, target) == 0)
		return 0;
	error_from_errno(error, "%s", path);
	if (fd >= 0)
		unlink(temporary);
	return -1;
}
