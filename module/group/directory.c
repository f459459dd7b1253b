/* A group's directory and its files. Any thread. */
#include "group/directory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/clock.h"
#include "os/descriptors.h"
#include "os/file.h"
#include "os/futex.h"

enum { BACKLOG = 128, IDS_SIZE = 2 * sizeof(uint32_t) };

/**
 * Through the descriptor: it is the directory that was checked, and the path is
 * short. Once the host has closed that, the path leads nowhere.
 */
static struct sockaddr_un
address_of(const struct group *group, pid_t pid, const char *name)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	int fd = descriptor_is_ours(group->directory_fd) ? group->directory_fd
							 : -1;
	/* A pid of 0 prints as nothing. */
	snprintf(address.sun_path, sizeof(address.sun_path),
		 "/proc/self/fd/%d/%.0d%s", fd, pid, name);
	return address;
}

static int
check_directory(int fd, const char *path, struct error *error)
{
	struct stat directory;
	if (fd < 0 || fstat(fd, &directory) != 0)
		return error_from_errno(error, "option 'group': %s", path);
	if ((directory.st_mode & (S_IWGRP | S_IWOTH)) != 0)
		return error_set(
			error, EACCES,
			"option 'group': others can write to %s, whose mode is "
			"%04o; use a directory of mode 0700",
			path, directory.st_mode & 07777);
	if (directory.st_uid != geteuid())
		return error_set(error, EACCES,
				 "option 'group': %s belongs to user %u, but "
				 "this process runs as user %u",
				 path, directory.st_uid, geteuid());
	return 0;
}

int
group_open(struct group *group, const char *path, struct error *error)
{
	*group = (struct group){.directory_fd = -1, .ids_fd = -1};
	if (mkdir(path, S_IRWXU) != 0 && errno != EEXIST)
		return error_from_errno(error, "option 'group': cannot make %s",
					path);
	group->directory_fd = descriptor_open(path, O_RDONLY | O_DIRECTORY, 0);
	if (check_directory(group->directory_fd, path, error) != 0)
		return -1;
	/* systemd-tmpfiles leaves a locked directory alone. */
	flock(group->directory_fd, LOCK_SH | LOCK_NB);
	group->ids_fd = descriptor_open(address_of(group, 0, "ids").sun_path,
					O_RDWR | O_CREAT | O_NOFOLLOW,
					S_IRUSR | S_IWUSR);
	/*
	 * Blocks are set aside now, since a full disk would later be a SIGBUS.
	 */
	if (group->ids_fd >= 0 &&
	    (errno = posix_fallocate(group->ids_fd, 0, IDS_SIZE)) == 0) {
		void *mapped = mmap(NULL, IDS_SIZE, PROT_READ | PROT_WRITE,
				    MAP_SHARED, group->ids_fd, 0);
		if (mapped != MAP_FAILED) {
			group->latest_id = mapped;
			group->releases = group->latest_id + 1;
		}
	}
	return group->latest_id != NULL
		       ? 0
		       : error_from_errno(error, "option 'group': %s/ids",
					  path);
}

void
group_close(struct group *group)
{
	if (group->latest_id != NULL)
		munmap((void *)group->latest_id, IDS_SIZE);
	descriptor_close(group->ids_fd);
	descriptor_close(group->directory_fd);
	*group = (struct group){.directory_fd = -1, .ids_fd = -1};
}

int
group_lock(const struct group *group, int64_t deadline, struct error *error)
{
	for (;;) {
		uint32_t seen = *group->releases;
		if (!descriptor_is_ours(group->ids_fd))
			return descriptor_lost(error, "the group's lock");
		if (flock(group->ids_fd, LOCK_EX | LOCK_NB) == 0)
			return 0;
		if (errno != EWOULDBLOCK)
			return error_from_errno(
				error, "cannot lock the group's directory");
		if (clock_ns(CLOCK_MONOTONIC) > deadline)
			return error_set(error, ETIMEDOUT,
					 "another process is stuck while "
					 "joining the group");
		/* A holder that dies wakes nobody. */
		futex_wait_while(group->releases, seen,
				 deadline_in(100 * NS_PER_MS));
	}
}

void
group_unlock(const struct group *group)
{
	if (descriptor_is_ours(group->ids_fd))
		flock(group->ids_fd, LOCK_UN);
	++*group->releases;
	futex_wake(group->releases);
}

int
group_listen(const struct group *group, struct error *error)
{
	/*
	 * It gets its name once it listens, or it could be taken for a dead
	 * one.
	 */
	struct sockaddr_un draft = address_of(group, 0, "joining");
	unlink(draft.sun_path);
	int fd = descriptor_socket(AF_UNIX);
	if (fd >= 0 &&
	    bind(fd, (struct sockaddr *)&draft, sizeof(draft)) == 0 &&
	    chmod(draft.sun_path, S_IRUSR | S_IWUSR) == 0 &&
	    listen(fd, BACKLOG) == 0 &&
	    rename(draft.sun_path,
		   address_of(group, getpid(), ".sock").sun_path) == 0)
		return fd;
	error_from_errno(error, "cannot listen in the group's directory");
	descriptor_close(fd);
	return -1;
}

void
group_withdraw(const struct group *group)
{
	unlink(address_of(group, getpid(), ".sock").sun_path);
}

static int
compare_pids(const void *left, const void *right)
{
	return *(const pid_t *)left - *(const pid_t *)right;
}

struct members {
	pid_t *pids;
	int count;
};

static void
note_member(const char *name, void *argument)
{
	struct members *members = argument;
	char *rest;
	long pid = strtol(name, &rest, 10);
	if (pid > 0 && pid <= INT32_MAX && strcmp(rest, ".sock") == 0 &&
	    members->count < GROUP_MEMBERS_MAX)
		members->pids[members->count++] = (pid_t)pid;
}

int
group_members(const struct group *group, pid_t pids[GROUP_MEMBERS_MAX],
	      struct error *error)
{
	if (!descriptor_is_ours(group->directory_fd))
		return descriptor_lost(error, "the group's directory");
	struct members members = {.pids = pids};
	if (directory_visit(address_of(group, 0, "").sun_path, note_member,
			    &members, error) != 0) {
		errno = error->code;
		return error_from_errno(error,
					"cannot read the group's directory");
	}
	qsort(pids, members.count, sizeof(*pids), compare_pids);
	return members.count;
}

int
group_connect(const struct group *group, pid_t pid)
{
	struct sockaddr_un address = address_of(group, pid, ".sock");
	int fd = descriptor_socket(AF_UNIX), cause = EACCES;
	if (fd < 0 ||
	    connect(fd, (struct sockaddr *)&address, sizeof(address)) != 0)
		cause = errno;
	else if (group_trusts(fd))
		return fd;
	descriptor_close(fd);
	if (cause == ECONNREFUSED)
		unlink(address.sun_path);
	errno = cause == ECONNREFUSED || cause == ENOENT ? ESRCH : cause;
	return -1;
}

bool
group_trusts(int fd)
{
	struct ucred peer;
	socklen_t size = sizeof(peer);
	return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
	       peer.uid == geteuid();
}
