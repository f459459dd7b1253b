/* Reads /proc/self/task. Any thread. */
#include "sampler/thread_status.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "os/descriptors.h"

enum { LINE_SIZE = 256 };

int
thread_status_open(struct thread_status *status, pid_t thread,
		   struct error *error)
{
	char path[LINE_SIZE];
	snprintf(path, sizeof(path), "/proc/self/task/%d/schedstat", thread);
	status->schedule_fd = descriptor_open(path, O_RDONLY, 0);
	snprintf(path, sizeof(path), "/proc/self/task/%d/syscall", thread);
	status->call_fd = descriptor_open(path, O_RDONLY, 0);
	if (status->call_fd >= 0 &&
	    pread(status->call_fd, &(char){0}, 1, 0) == 1)
		return 0;
	return error_from_errno(error, "cannot read %s", path);
}

void
thread_status_close(struct thread_status *status)
{
	descriptor_close(status->call_fd);
	descriptor_close(status->schedule_fd);
}

static const char *
read_line(int fd, char line[LINE_SIZE])
{
	ssize_t size = pread(fd, line, LINE_SIZE - 1, 0);
	line[size > 0 ? size : 0] = '\0';
	return line;
}

bool
thread_status_blocked(const struct thread_status *status,
		      struct registers *registers, long *call)
{
	/*
	 * The call's number and arguments, the stack pointer and the pc; or
	 * "running".
	 */
	char line[LINE_SIZE];
	*call = strtol(read_line(status->call_fd, line), NULL, 10);
	*registers = (struct registers){0};
	for (const char *field = line; (field = strstr(field, " 0x")) != NULL;
	     field++) {
		registers->value[REGISTER_SP] = registers->value[REGISTER_PC];
		registers->value[REGISTER_PC] = strtoull(field, NULL, 16);
	}
	return registers->value[REGISTER_SP] != 0;
}

int64_t
thread_status_delay_ns(const struct thread_status *status)
{
	char line[LINE_SIZE];
	const char *second = strchr(read_line(status->schedule_fd, line), ' ');
	return second != NULL ? strtoll(second, NULL, 10) : 0;
}
