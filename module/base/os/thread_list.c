/* Reads /proc/PID/task. Any thread. */
#include "base/os/thread_list.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/os/descriptors.h"
#include "base/os/file.h"
#include "base/os/subject.h"

struct listing {
	struct thread_list *list;
	pid_t pid;
};

/** Leaves the first line of the thread's file; false if it gave no byte. */
static bool
read_line(pid_t pid, pid_t thread, const char *name, char *line, size_t room)
{
	char inside[PROC_PATH_MAX / 2], path[PROC_PATH_MAX];
	snprintf(inside, sizeof(inside), "task/%d/%s", thread, name);
	int fd = descriptor_open(proc_path(pid, inside, path), O_RDONLY, 0);
	ssize_t size = fd >= 0 ? read(fd, line, room - 1) : 0;
	descriptor_close(fd);
	line[size > 0 ? size : 0] = '\0';
	line[strcspn(line, "\n")] = '\0';
	return size > 0;
}

static void
list_process(struct thread_list *list, pid_t pid);

static void
list_thread(const char *entry, void *argument)
{
	const struct listing *listing = argument;
	struct thread_list *list = listing->list;
	pid_t id = (pid_t)strtol(entry, NULL, 10);
	if (id <= 0 || list->count == THREAD_LIST_MAX)
		return;
	struct listed_thread *thread = &list->all[list->count];
	thread->id = id;
	/* It may have ended since the directory was read. */
	if (!read_line(listing->pid, id, "comm", thread->name,
		       sizeof(thread->name)))
		return;
	list->count++;
	if (!subject.has_children)
		return;
	char children[THREAD_LIST_MAX * sizeof("4194304")], *at = children;
	read_line(listing->pid, id, "children", children, sizeof(children));
	for (long child; (child = strtol(at, &at, 10)) > 0;) {
		if (child != getpid())
			list_process(list, (pid_t)child);
	}
}

static void
list_process(struct thread_list *list, pid_t pid)
{
	char path[PROC_PATH_MAX];
	struct error ignored;
	directory_visit(proc_path(pid, "task", path), list_thread,
			&(struct listing){list, pid}, &ignored);
}

void
thread_list_read(struct thread_list *list)
{
	list->count = 0;
	list_process(list, subject.pid);
}

int64_t
thread_cpu_ns(pid_t thread)
{
	/* The kernel's encoding of a thread's clock, as libc makes it. */
	enum { ID_SHIFT = 3, SCHEDULER_TIME_OF_THREAD = 6 };
	if (subject.pid != 0) {
		char line[sizeof("18446744073709551615")];
		return read_line(thread, thread, "schedstat", line,
				 sizeof(line))
			       ? strtoll(line, NULL, 10)
			       : -1;
	}
	struct timespec time;
	clockid_t clock = (clockid_t)(~(unsigned)thread << ID_SHIFT |
				      SCHEDULER_TIME_OF_THREAD);
	return clock_gettime(clock, &time) == 0
		       ? time.tv_sec * NS_PER_SECOND + time.tv_nsec
		       : -1;
}
