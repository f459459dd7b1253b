/* Sets and finds the locks that stand for processes. Any thread. */
#include "delivery/group/roster.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/os/descriptors.h"
#include "base/util.h"

/** Linux has no pid beyond that, and an offset has 63 bits. */
enum { PID_BITS = 22, NAME_BITS = 39 };

static off_t
offset_of(const struct roster *roster, enum roster_role role, pid_t pid)
{
	uint64_t name = roster->name_hash >> (64 - NAME_BITS);
	return (off_t)((name * 2 + role) << PID_BITS) + pid;
}

static bool
is_same_file(int a, int b)
{
	struct stat left, right;
	return fstat(a, &left) == 0 && fstat(b, &right) == 0 &&
	       left.st_dev == right.st_dev && left.st_ino == right.st_ino;
}

void
roster_open(struct roster *roster, const char *path)
{
	const char *name = strrchr(path, '/') + 1;
	char parent[PATH_MAX];
	snprintf(parent, sizeof(parent), "%.*s", (int)(name - path), path);
	roster->name_hash = hash_bytes(geteuid(), name, strlen(name));
	int fd = descriptor_open(parent, O_RDONLY | O_DIRECTORY, 0);
	int *latest = &roster->fds[roster->fds[0] >= 0];
	if (is_same_file(fd, roster->fds[0]) || is_same_file(fd, *latest)) {
		descriptor_close(fd);
		return;
	}
	descriptor_close(*latest);
	*latest = fd;
}

void
roster_close(struct roster *roster)
{
	for (size_t i = 0; i < lengthof(roster->fds); i++)
		descriptor_close(roster->fds[i]);
	*roster = ROSTER_NONE;
}

void
roster_set(const struct roster *roster, enum roster_role role, bool has_role)
{
	struct flock byte = {.l_type = has_role ? F_RDLCK : F_UNLCK,
			     .l_start = offset_of(roster, role, getpid()),
			     .l_len = 1};
	for (size_t i = 0; i < lengthof(roster->fds); i++) {
		if (descriptor_is_ours(roster->fds[i]))
			fcntl(roster->fds[i], F_OFD_SETLK, &byte);
	}
}

/** Any one from `first` up to `end`, or 0. Longer locks are not ours. */
static pid_t
find_any(const struct roster *roster, enum roster_role role, pid_t first,
	 pid_t end)
{
	for (size_t i = 0; first < end && i < lengthof(roster->fds); i++) {
		struct flock range = {.l_type = F_WRLCK,
				      .l_start = offset_of(roster, role, first),
				      .l_len = end - first};
		if (roster->fds[i] >= 0 &&
		    fcntl(roster->fds[i], F_OFD_GETLK, &range) == 0 &&
		    range.l_type != F_UNLCK && range.l_len == 1)
			return (pid_t)(range.l_start -
				       offset_of(roster, role, 0));
	}
	return 0;
}

bool
roster_has(const struct roster *roster, enum roster_role role, pid_t pid)
{
	/* A child on its way to exec keeps the lock of a parent that died. */
	return pid < 1 << PID_BITS &&
	       find_any(roster, role, pid, pid + 1) != 0 && kill(pid, 0) == 0;
}

pid_t
roster_next(const struct roster *roster, enum roster_role role, pid_t after)
{
	pid_t lowest = 1 << PID_BITS;
	for (pid_t pid; (pid = find_any(roster, role, after + 1, lowest)) != 0;)
		lowest = pid;
	return lowest % (1 << PID_BITS);
}
