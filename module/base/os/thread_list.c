/* Reads /proc/PID/task. Any thread. */
#include "base/os/proc.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/os/descriptors.h"
#include "base/os/file.h"

static void
list_thread(const char *entry, void *argument)
{
	struct thread_list *list = argument;
	pid_t id = (pid_t)strtol(entry, NULL, 10);
	if (id <= 0 || list->count == THREAD_LIST_MAX)
		return;
	struct listed_thread *thread = &list->all[list->count];
	thread->id = id;
	/* It may have ended since the directory was read. */
	list->count += thread_read_line(0, id, "comm", thread->name,
					sizeof(thread->name));
}

bool
thread_read_line(pid_t pid, pid_t thread, const char *name, char *line,
		 size_t room)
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

void
thread_list_read(struct thread_list *list)
{
	struct error ignored;
	list->count = 0;
	directory_visit("/proc/self/task", list_thread, list, &ignored);
}

int64_t
thread_cpu_ns(pid_t thread)
{
	/* The kernel's encoding of a thread's clock, as libc makes it. */
	enum { ID_SHIFT = 3, SCHEDULER_TIME_OF_THREAD = 6 };
	struct timespec time;
	clockid_t clock = (clockid_t)(~(unsigned)thread << ID_SHIFT |
				      SCHEDULER_TIME_OF_THREAD);
	return clock_gettime(clock, &time) == 0 ? timespec_to_ns(time) : -1;
}
