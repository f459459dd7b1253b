/* Borrows the subject's user and its root for one open(). Any thread. */
#include "base/os/subject_files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/os/subject.h"

/* From linux/openat2.h, which older systems lack. */
enum { OPENAT2 = 437, STAY_BENEATH = 0x08, STAY_IN_ROOT = 0x10 };

enum { NOBODY = 65534 };

static _Atomic uid_t user;
static _Atomic gid_t group;

void
subject_files_limit_to(pid_t pid)
{
	struct buffer status = {0};
	struct error ignored;
	proc_read(pid, "status", &status, &ignored);
	long its_user = proc_status_number(buffer_text(&status), "Uid", 1),
	     its_group = proc_status_number(buffer_text(&status), "Gid", 1);
	buffer_destroy(&status);
	if (its_user <= 0 || its_user == user)
		return;
	/* Of two users, neither may read the other's files. */
	group = user == 0 ? its_group : NOBODY;
	user = user == 0 ? its_user : NOBODY;
}

/** In a container, no link and no ".." may lead out. */
static int
locate(const char *path)
{
	struct stat ours, theirs;
	bool is_absolute = *path == '/';
	int start = open(is_absolute ? subject.root : subject.directory,
			 O_PATH | O_CLOEXEC);
	uint64_t how[] = {O_PATH | O_CLOEXEC, 0,
			  is_absolute ? STAY_IN_ROOT : STAY_BENEATH};
	path += strspn(path, "/");
	int fd = stat("/", &ours) == 0 && stat(subject.root, &theirs) == 0 &&
				 ours.st_dev == theirs.st_dev &&
				 ours.st_ino == theirs.st_ino
			 ? openat(start, path, O_PATH | O_CLOEXEC)
			 : (int)syscall(OPENAT2, start, path, how, sizeof(how));
	close(start);
	return fd;
}

/** Opening a device may already do something. */
static int
open_if_regular(const char *path)
{
	struct stat status;
	char name[PROC_PATH_MAX];
	int place = locate(path);
	if (place < 0)
		return -1;
	snprintf(name, sizeof(name), "/proc/self/fd/%d", place);
	errno = EINVAL;
	int fd = fstat(place, &status) == 0 && S_ISREG(status.st_mode)
			 ? open(name, O_RDONLY | O_CLOEXEC)
			 : -1;
	close(place);
	return fd;
}

int
subject_files_open(const char *path)
{
	uid_t borrowed = user;
	if (geteuid() != 0 || borrowed == 0)
		return open_if_regular(path);
	/* These concern one thread, and tell of a failure only when asked. */
	setfsgid(group);
	setfsuid(borrowed);
	errno = EACCES;
	int fd = (uid_t)setfsuid(-1) == borrowed ? open_if_regular(path) : -1;
	setfsuid(0);
	setfsgid(getegid());
	return fd;
}
