/* A group's directory and its files. The server's thread. */
#include "delivery/group/directory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/os/descriptors.h"
#include "base/os/file.h"
#include "base/util.h"
#include "delivery/group/times.h"
#include "delivery/http/listener.h"
#include "session/profiler.h"

enum { BACKLOG = 128, PAGE_FILE_SIZE = 4096 };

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

/** By the path: a directory that has been moved away is no use to newcomers. */
static bool
has_page(const struct group *group)
{
	char path[PATH_MAX + sizeof("/ids")];
	snprintf(path, sizeof(path), "%s/ids", group->path);
	return group->page != NULL && descriptor_is_ours(group->directory_fd) &&
	       file_is_at(path, &group->page_file);
}

/** A cleaner takes the empty directories above ours too. */
static void
restore_parents(char *path)
{
	for (char *slash = path; (slash = strchr(slash + 1, '/')) != NULL;) {
		*slash = '\0';
		mkdir(path, S_IRWXU | S_IRGRP | S_IXGRP | S_IROTH | S_IXOTH);
		*slash = '/';
	}
}

static int
open_directory(struct group *group, const char *path, struct error *error)
{
	if (mkdir(path, S_IRWXU) != 0 && errno != EEXIST)
		return error_from_errno(error, "option 'group': cannot make %s",
					path);
	int fd = descriptor_open(path, O_RDONLY | O_DIRECTORY, 0);
	int status = check_directory(fd, path, error);
	if (status == 0 && descriptor_is_ours(group->directory_fd)) {
		dup3(fd, group->directory_fd, O_CLOEXEC);
	} else if (status == 0) {
		int lost = group->directory_fd;
		group->directory_fd = fd;
		fd = lost;
	}
	descriptor_close(fd);
	/* systemd-tmpfiles leaves a locked directory alone. */
	if (status == 0)
		flock(group->directory_fd, LOCK_SH | LOCK_NB);
	return status;
}

void
group_reserve_id(struct group_page *page, uint32_t id)
{
	uint32_t seen = 0;
	while (seen < id &&
	       !atomic_compare_exchange_weak(&page->latest_id, &seen, id))
		continue;
}

static void
carry_over(struct group_page *page, const struct group_page *old)
{
	group_reserve_id(page, old->latest_id);
	atomic_compare_exchange_strong(&page->port, &(uint32_t){0}, old->port);
	page->epoch_ns = old->epoch_ns;
	for (int i = 0; i < GROUP_KINDS_MAX; i++) {
		page->kept_until_ns[i] =
			MAX(page->kept_until_ns[i], old->kept_until_ns[i]);
		page->missed_until_ns[i] =
			MAX(page->missed_until_ns[i], old->missed_until_ns[i]);
	}
}

/** Either may be NULL. */
static void
replace_page(struct group *group, struct group_page *page, int fd)
{
	struct group_page *old = group->page;
	if (page != NULL)
		times_prepare(page);
	if (old != NULL && page != NULL)
		carry_over(page, old);
	if (old != page)
		profiler_share_ids(page != NULL ? &page->latest_id : NULL);
	if (old != NULL)
		munmap(old, PAGE_FILE_SIZE);
	descriptor_close(group->ids_fd);
	group->ids_fd = fd;
	group->page = page;
}

static int
open_page(struct group *group, struct error *error)
{
	int fd = descriptor_open(address_of(group, 0, "ids").sun_path,
				 O_RDWR | O_CREAT | O_NOFOLLOW,
				 S_IRUSR | S_IWUSR);
	void *page = MAP_FAILED;
	/* Without blocks, a write to a full disk would be a SIGBUS. */
	if (fd >= 0 && (errno = posix_fallocate(fd, 0, PAGE_FILE_SIZE)) == 0)
		page = mmap(NULL, PAGE_FILE_SIZE, PROT_READ | PROT_WRITE,
			    MAP_SHARED, fd, 0);
	if (page == MAP_FAILED) {
		error_from_errno(error, "option 'group': %s/ids", group->path);
		descriptor_close(fd);
		return -1;
	}
	fstat(fd, &group->page_file);
	replace_page(group, page, fd);
	return 0;
}

int
group_open(struct group *group, const char *path, struct error *error)
{
	if (has_page(group))
		return 0;
	bool is_first = group->page == NULL;
	if (!is_first)
		restore_parents(group->path);
	if (open_directory(group, is_first ? path : group->path, error) != 0)
		return -1;
	if (is_first && realpath(path, group->path) == NULL)
		return error_from_errno(error, "option 'group': %s", path);
	roster_open(&group->roster, group->path);
	roster_set(&group->roster,
		   group->is_member ? ROSTER_MEMBER : ROSTER_JOINING, true);
	return open_page(group, error);
}

void
group_close(struct group *group)
{
	replace_page(group, NULL, -1);
	roster_close(&group->roster);
	descriptor_close(group->directory_fd);
	*group = GROUP_NONE;
}

bool
group_try_lock(const struct group *group)
{
	return descriptor_is_ours(group->ids_fd) &&
	       (flock(group->ids_fd, LOCK_EX | LOCK_NB) == 0 ||
		errno != EWOULDBLOCK);
}

void
group_unlock(const struct group *group)
{
	if (descriptor_is_ours(group->ids_fd))
		flock(group->ids_fd, LOCK_UN);
}

int
group_listen(struct group *group, int *fd, struct error *error)
{
	/* It gets its name once it listens, or it could be taken for dead. */
	struct sockaddr_un draft = address_of(group, getpid(), ".new"),
			   final = address_of(group, getpid(), ".sock");
	if (*fd >= 0 && file_is_at(final.sun_path, &group->socket_file))
		return 0;
	unlink(draft.sun_path);
	int fresh = descriptor_socket(AF_UNIX);
	if (fresh < 0 ||
	    bind(fresh, (struct sockaddr *)&draft, sizeof(draft)) != 0 ||
	    chmod(draft.sun_path, S_IRUSR | S_IWUSR) != 0 ||
	    lstat(draft.sun_path, &group->socket_file) != 0 ||
	    listen(fresh, BACKLOG) != 0 ||
	    rename(draft.sun_path, final.sun_path) != 0) {
		error_from_errno(error,
				 "cannot listen in the group's directory");
		descriptor_close(fresh);
		return -1;
	}
	descriptor_close(*fd);
	*fd = fresh;
	group->is_member = true;
	roster_set(&group->roster, ROSTER_MEMBER, true);
	roster_set(&group->roster, ROSTER_JOINING, false);
	group->page->join_count++;
	return 0;
}

void
group_withdraw(struct group *group)
{
	roster_set(&group->roster, ROSTER_JOINING, false);
	roster_set(&group->roster, ROSTER_MEMBER, false);
	if (group->is_member)
		unlink(address_of(group, getpid(), ".sock").sun_path);
	group->is_member = false;
}

static bool
is_on_roster(const struct group *group, pid_t pid)
{
	return pid == getpid() ? group->is_member
			       : roster_has(&group->roster, ROSTER_MEMBER, pid);
}

bool
group_has(const struct group *group, pid_t pid)
{
	if (is_on_roster(group, pid))
		return true;
	/* Not every process can open the roster. */
	int fd = group_connect(group, pid);
	bool is_there = fd >= 0 || errno != ESRCH;
	descriptor_close(fd);
	return is_there;
}

static int
compare_pids(const void *left, const void *right)
{
	return *(const pid_t *)left - *(const pid_t *)right;
}

struct members {
	const struct group *group;
	pid_t *pids;
	int count;
};

static void
add_member(struct members *members, pid_t pid)
{
	for (int i = 0; i < members->count; i++) {
		if (members->pids[i] == pid)
			return;
	}
	if (members->count < GROUP_MEMBERS_MAX &&
	    group_has(members->group, pid))
		members->pids[members->count++] = pid;
}

static void
note_socket(const char *name, void *members)
{
	char *rest;
	long pid = strtol(name, &rest, 10);
	if (pid > 0 && pid <= INT32_MAX && strcmp(rest, ".sock") == 0)
		add_member(members, (pid_t)pid);
}

int
group_members(const struct group *group, pid_t pids[GROUP_MEMBERS_MAX],
	      struct error *error)
{
	if (!descriptor_is_ours(group->directory_fd))
		return descriptor_lost(error, "the group's directory");
	struct members members = {group, .pids = pids};
	if (directory_visit(address_of(group, 0, "").sun_path, note_socket,
			    &members, error) != 0 &&
	    error->code != ENOENT) {
		errno = error->code;
		return error_from_errno(error,
					"cannot read the group's directory");
	}
	if (group->is_member)
		add_member(&members, getpid());
	pid_t pid = 0;
	for (int i = 0;
	     i < GROUP_MEMBERS_MAX &&
	     (pid = roster_next(&group->roster, ROSTER_MEMBER, pid)) != 0;
	     i++)
		add_member(&members, pid);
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
	if (cause == ECONNREFUSED || cause == ENOENT) {
		bool lives = is_on_roster(group, pid);
		if (cause == ECONNREFUSED && !lives)
			unlink(address.sun_path);
		cause = lives ? ENOENT : ESRCH;
	}
	errno = cause;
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
