/*
 * Preloaded into a host: stalls or fills one directory, and steps the wall
 * clock. Any thread, and signal handlers.
 *
 * FAULTS_DIRECTORY is the absolute path of that directory. FAULTS_FILE holds a
 * `struct faults`, which a test overwrites in place while the host runs.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

struct faults {
	int32_t is_stalled, is_full, step_seconds;
};

static const struct faults none;
static const volatile struct faults *faults = &none;
static char directory[PATH_MAX];

__attribute__((constructor)) static void
map_faults(void)
{
	const char *file = getenv("FAULTS_FILE"),
		   *path = getenv("FAULTS_DIRECTORY");
	if (file == NULL || path == NULL)
		return;
	snprintf(directory, sizeof(directory), "%s", path);
	int fd = open(file, O_RDONLY);
	faults = mmap(NULL, sizeof(*faults), PROT_READ, MAP_SHARED, fd, 0);
	if (faults == MAP_FAILED)
		abort();
	close(fd);
}

static bool
is_inside(int fd, const char *path)
{
	size_t length = strlen(directory);
	if (path != NULL && path[0] == '/')
		return strncmp(path, directory, length) == 0;
	char link[32] = "/proc/self/cwd", target[256] = "";
	if (fd != AT_FDCWD)
		snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	ssize_t size = readlink(link, target, sizeof(target) - 1);
	if (size > 0 && path != NULL)
		snprintf(target + size, sizeof(target) - size, "/%s", path);
	return strncmp(target, directory, length) == 0;
}

/** Waits out a stall. False, with errno set, if the call finds no room. */
static bool
pass(int fd, const char *path, bool needs_room)
{
	if (!(faults->is_stalled || faults->is_full) || !is_inside(fd, path))
		return true;
	while (faults->is_stalled)
		usleep(10000);
	if (!needs_room || !faults->is_full)
		return true;
	errno = ENOSPC;
	return false;
}

/** Looks NAME up at load, since a signal handler may not. */
#define REAL(name)                                                             \
	static __typeof__(name) *real_##name;                                  \
	__attribute__((constructor)) static void find_##name(void)             \
	{                                                                      \
		if (real_##name == NULL)                                       \
			*(void **)&real_##name = dlsym(RTLD_NEXT, #name);      \
	}
/** Another library's constructor may call before ours have run. */
#define CALL(name, ...) (find_##name(), real_##name(__VA_ARGS__))

#define WRAP(type, name, parameters, passes, ...)                              \
	REAL(name)                                                             \
	type name parameters                                                   \
	{                                                                      \
		return (passes) ? CALL(name, __VA_ARGS__) : -1;                \
	}
#define AT(path) pass(AT_FDCWD, path, false)
#define ON(fd) pass(fd, NULL, false)

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
WRAP(int, mkdir, (const char *path, mode_t mode), AT(path), path, mode)
WRAP(int, stat, (const char *path, struct stat *out), AT(path), path, out)
WRAP(int, lstat, (const char *path, struct stat *out), AT(path), path, out)
WRAP(int, eaccess, (const char *path, int mode), AT(path), path, mode)
WRAP(int, rename, (const char *from, const char *to), AT(to), from, to)
WRAP(int, unlink, (const char *path), AT(path), path)
WRAP(int, close, (int fd), ON(fd), fd)
WRAP(int, fsync, (int fd), ON(fd), fd)
WRAP(int, fdatasync, (int fd), ON(fd), fd)
WRAP(int, flock, (int fd, int operation), ON(fd), fd, operation)
WRAP(int, fstat, (int fd, struct stat *out), ON(fd), fd, out)
WRAP(ssize_t, read, (int fd, void *out, size_t size), ON(fd), fd, out, size)
WRAP(ssize_t, write, (int fd, const void *bytes, size_t size),
     pass(fd, NULL, true), fd, bytes, size)

REAL(openat)

static int
open_with(int fd, const char *path, int flags, va_list rest)
{
	bool has_mode = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE;
	pass(fd, path, false);
	return CALL(openat, fd, path, flags, has_mode ? va_arg(rest, int) : 0);
}

int
openat(int fd, const char *path, int flags, ...)
{
	va_list rest;
	va_start(rest, flags);
	int opened = open_with(fd, path, flags, rest);
	va_end(rest);
	return opened;
}

int
open(const char *path, int flags, ...)
{
	va_list rest;
	va_start(rest, flags);
	int opened = open_with(AT_FDCWD, path, flags, rest);
	va_end(rest);
	return opened;
}

REAL(clock_gettime)

int
clock_gettime(clockid_t clock, struct timespec *now)
{
	int status = CALL(clock_gettime, clock, now);
	if (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE)
		now->tv_sec += faults->step_seconds;
	return status;
}

time_t
time(time_t *out)
{
	struct timespec now;
	clock_gettime(CLOCK_REALTIME, &now);
	if (out != NULL)
		*out = now.tv_sec;
	return now.tv_sec;
}

/* The kernel's own clock has not moved, so a deadline is stepped back. */
WRAP(int, pthread_mutex_timedlock,
     (pthread_mutex_t * mutex, const struct timespec *end), true, mutex,
     &(struct timespec){end->tv_sec - faults->step_seconds, end->tv_nsec})
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
