/* Reads /proc/self/task. Any thread. */
#include "sampler/thread_status.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "os/descriptors.h"

enum { LINE_SIZE = 256, STATUS_SIZE = 4096 };

static void
open_file(struct thread_file *file, pid_t thread, const char *name)
{
	snprintf(file->path, sizeof(file->path), "/proc/self/task/%d/%s",
		 thread, name);
	file->fd = descriptor_open(file->path, O_RDONLY, 0);
}

int
thread_status_open(struct thread_status *status, pid_t thread,
		   struct error *error)
{
	open_file(&status->schedule, thread, "schedstat");
	open_file(&status->call, thread, "syscall");
	if (status->call.fd >= 0 &&
	    pread(status->call.fd, &(char){0}, 1, 0) == 1)
		return 0;
	return error_from_errno(error, "cannot read %s", status->call.path);
}

void
thread_status_close(struct thread_status *status)
{
	descriptor_close(status->call.fd);
	descriptor_close(status->schedule.fd);
}

static const char *
read_line(struct thread_file *file, char line[LINE_SIZE])
{
	ssize_t size = descriptor_restore(&file->fd, file->path, O_RDONLY, NULL)
			       ? pread(file->fd, line, LINE_SIZE - 1, 0)
			       : 0;
	line[size > 0 ? size : 0] = '\0';
	return line;
}

bool
thread_status_blocked(struct thread_status *status, struct registers *registers,
		      long *call)
{
	/*
	 * The call's number and arguments, the stack pointer and the pc; or
	 * "running".
	 */
	char line[LINE_SIZE];
	*call = strtol(read_line(&status->call, line), NULL, 10);
	*registers = (struct registers){0};
	for (const char *field = line; (field = strstr(field, " 0x")) != NULL;
	     field++) {
		registers->value[REGISTER_SP] = registers->value[REGISTER_PC];
		registers->value[REGISTER_PC] = strtoull(field, NULL, 16);
	}
	return registers->value[REGISTER_SP] != 0;
}

int64_t
thread_status_delay_ns(struct thread_status *status)
{
	char line[LINE_SIZE];
	const char *second = strchr(read_line(&status->schedule, line), ' ');
	return second != NULL ? strtoll(second, NULL, 10) : 0;
}

bool
thread_is_unfiltered(pid_t thread)
{
	struct thread_file file;
	open_file(&file, thread, "status");
	char text[STATUS_SIZE];
	ssize_t size = file.fd >= 0 ? read(file.fd, text, sizeof(text) - 1) : 0;
	descriptor_close(file.fd);
	text[size > 0 ? size : 0] = '\0';
	return strstr(text, "\nSeccomp:\t0\n") != NULL;
}
