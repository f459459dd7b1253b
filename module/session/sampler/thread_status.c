/* Reads /proc/PID/task. Any thread. */
#include "session/sampler/thread_status.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/os/descriptors.h"

enum { LINE_SIZE = 256, SUMMARY_SIZE = 8 << 10, STATUS_SIZE = 4096 };

static void
open_file(struct thread_file *file, pid_t pid, pid_t thread, const char *name)
{
	char inside[PROC_PATH_MAX / 2];
	snprintf(inside, sizeof(inside), "task/%d/%s", thread, name);
	file->fd = descriptor_open(proc_path(pid, inside, file->path), O_RDONLY,
				   0);
}

int
thread_status_open(struct thread_status *status, pid_t pid, pid_t thread,
		   struct error *error)
{
	open_file(&status->schedule, pid, thread, "schedstat");
	open_file(&status->summary, pid, thread, "status");
	status->yield_count = status->preemption_count = 0;
	open_file(&status->call, pid, thread, "syscall");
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
	descriptor_close(status->summary.fd);
}

static const char *
read_text(struct thread_file *file, char *line, size_t room)
{
	ssize_t size = descriptor_restore(&file->fd, file->path, O_RDONLY, NULL)
			       ? pread(file->fd, line, room - 1, 0)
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
	*call = strtol(read_text(&status->call, line, sizeof(line)), NULL, 10);
	*registers = (struct registers){0};
	for (const char *field = line; (field = strstr(field, " 0x")) != NULL;
	     field++) {
		registers->value[REGISTER_SP] = registers->value[REGISTER_PC];
		registers->value[REGISTER_PC] = strtoull(field, NULL, 16);
	}
	return registers->value[REGISTER_SP] != 0;
}

bool
thread_is_blocked(pid_t thread, struct registers *registers, long *call)
{
	struct thread_status status;
	struct error ignored;
	bool is_blocked =
		thread_status_open(&status, 0, thread, &ignored) == 0 &&
		thread_status_blocked(&status, registers, call);
	thread_status_close(&status);
	return is_blocked;
}

struct thread_times
thread_status_times(struct thread_status *status)
{
	char line[LINE_SIZE],
		*at = (char *)read_text(&status->schedule, line, sizeof(line));
	struct thread_times times;
	times.cpu_ns = strtoll(at, &at, 10);
	times.delay_ns = strtoll(at, &at, 10);
	times.run_count = strtoull(at, NULL, 10);
	return times;
}

bool
thread_is_unfiltered(pid_t thread)
{
	struct thread_file file;
	open_file(&file, 0, thread, "status");
	char text[STATUS_SIZE];
	ssize_t size = file.fd >= 0 ? read(file.fd, text, sizeof(text) - 1) : 0;
	descriptor_close(file.fd);
	text[size > 0 ? size : 0] = '\0';
	return strstr(text, "\nSeccomp:\t0\n") != NULL;
}

/** By how much a count in the summary has grown. */
static uint64_t
growth(const char *summary, const char *name, uint64_t *count)
{
	const char *field = strstr(summary, name);
	uint64_t before = *count;
	*count = field != NULL ? strtoull(field + strlen(name), NULL, 10)
			       : before;
	return *count - before;
}

int64_t
thread_status_preempted_ns(struct thread_status *status, int64_t delay_ns)
{
	char summary[SUMMARY_SIZE];
	read_text(&status->summary, summary, sizeof(summary));
	double yields = (double)growth(summary, "\nvoluntary_ctxt_switches:",
				       &status->yield_count),
	       preemptions =
		       (double)growth(summary, "\nnonvoluntary_ctxt_switches:",
				      &status->preemption_count);
	/* The last look may have counted the switch, but not its delay. */
	if (yields + preemptions > 0)
		status->preempted_share = preemptions / (yields + preemptions);
	return (int64_t)((double)delay_ns * status->preempted_share);
}
