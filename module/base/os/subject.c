/* Keeps the way to another process's files. Any thread. */
#include "base/os/subject.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

struct subject subject;

static int
hold(pid_t pid, const char *name, char held[PROC_PATH_MAX], struct error *error)
{
	int fd = open(proc_path(pid, name, held), O_PATH | O_CLOEXEC);
	if (fd < 0)
		return error_from_errno(error, "%s", held);
	snprintf(held, PROC_PATH_MAX, "/proc/self/fd/%d", fd);
	return 0;
}

int
subject_set(pid_t pid, struct error *error)
{
	subject.pid = pid;
	return hold(pid, "root", subject.root, error) != 0 ||
			       hold(pid, "cwd", subject.directory, error) != 0
		       ? -1
		       : hold(pid, "exe", subject.program, error);
}

pid_t
subject_pid(void)
{
	return subject.pid != 0 ? subject.pid : getpid();
}
