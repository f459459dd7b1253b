/* Opens another process, and finds its loader's list. The command only. */
#include "command/process.h"

#include <errno.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/os/file.h"
#include "base/os/proc.h"
#include "base/pages.h"
#include "base/util.h"

#define YAMA_PATH "/proc/sys/kernel/yama/ptrace_scope"

enum { SEGMENTS_MAX = 64, DYNAMIC_MAX = 512, YAMA_FORBIDS_ALL = 3 };

static long
yama_scope(void)
{
	struct buffer text = {0};
	struct error ignored;
	file_read(YAMA_PATH, sizeof("3\n"), &text, &ignored);
	long scope = strtol(buffer_text(&text), NULL, 10);
	buffer_destroy(&text);
	return scope;
}

/** The number in that place after `name:`, from 0; or -1. */
static long
status_number(const char *status, const char *name, int place)
{
	char lead[32];
	snprintf(lead, sizeof(lead), "\n%s:", name);
	char *at = strstr(status, lead);
	if (at == NULL)
		return -1;
	long number = strtol(at + strlen(lead), &at, 10);
	while (place-- > 0)
		number = strtol(at, &at, 10);
	return number;
}

struct process_status
process_status(pid_t pid)
{
	struct buffer file = {0};
	struct error ignored;
	bool is_read = proc_read(pid, "status", &file, &ignored) == 0;
	const char *text = buffer_text(&file);
	struct process_status status = {
		.is_alive = is_read && strstr(text, "\nState:\tZ") == NULL,
		.leader = status_number(text, "Tgid", 0),
		.tracer = status_number(text, "TracerPid", 0),
		.user = status_number(text, "Uid", 1),
		.group = status_number(text, "Gid", 1),
		.filters = status_number(text, "Seccomp", 0) +
			   status_number(text, "Seccomp_filters", 0)};
	buffer_destroy(&file);
	return status;
}

int
process_explain(pid_t pid, int code, struct error *error)
{
	struct process_status status = process_status(pid);
	long tracer = status.tracer, user = status.user, scope = yama_scope();
	if (!status.is_alive)
		return error_set(error, ENOENT, "there is no process %d", pid);
	if (code != EPERM && code != EACCES)
		return error_set(error, code, "cannot read process %d: %s", pid,
				 strerror(code));
	if (tracer > 0)
		return error_set(error, EBUSY,
				 "process %d is traced by process %ld, such as "
				 "a debugger or strace; end that one first",
				 pid, tracer);
	if (scope == YAMA_FORBIDS_ALL)
		return error_set(error, EPERM,
				 "Yama forbids all tracing until the next boot "
				 "(" YAMA_PATH
				 " is 3); load ljprof in the server instead");
	if (geteuid() != 0 && user != geteuid())
		return error_set(error, EPERM,
				 "process %d belongs to user %ld; run ljprof "
				 "as that user, or as root",
				 pid, user);
	if (geteuid() != 0 && scope > 0)
		return error_set(error, EPERM,
				 "Yama lets only root trace process %d; use "
				 "sudo, or set " YAMA_PATH " to 0",
				 pid);
	if (geteuid() != 0)
		return error_set(
			error, EPERM,
			"process %d has changed its user or has more rights "
			"than we do, so only root may read it; use sudo",
			pid);
	return error_set(error, EPERM,
			 "even root may not trace process %d here; in a "
			 "container, add the capability SYS_PTRACE",
			 pid);
}

static int
read_auxiliary_vector(pid_t pid, struct program *program, struct error *error)
{
	struct buffer bytes = {0};
	int status = proc_read(pid, "auxv", &bytes, error);
	const Elf64_auxv_t *entries = (const void *)bytes.data;
	for (size_t i = 0; i < bytes.size / sizeof(*entries); i++) {
		if (entries[i].a_type == AT_PHDR)
			program->segments = entries[i].a_un.a_val;
		else if (entries[i].a_type == AT_PHNUM)
			program->segment_count =
				MIN(entries[i].a_un.a_val, SEGMENTS_MAX);
		else if (entries[i].a_type == AT_SYSINFO_EHDR)
			program->vdso = entries[i].a_un.a_val;
	}
	buffer_destroy(&bytes);
	return status;
}

/** The loader leaves the address of its list in the program, for debuggers. */
static uintptr_t
find_first_link(const struct program *program)
{
	uintptr_t bias = 0, dynamic = 0;
	for (size_t i = 0; i < program->segment_count; i++) {
		Elf64_Phdr segment;
		peek_bytes(PEEK_BY_SYSCALL, &segment,
			   program->segments + i * sizeof(segment),
			   sizeof(segment));
		if (segment.p_type == PT_PHDR)
			bias = program->segments - segment.p_vaddr;
		else if (segment.p_type == PT_DYNAMIC)
			dynamic = segment.p_vaddr;
	}
	Elf64_Dyn entry;
	for (size_t i = 0;
	     i < DYNAMIC_MAX &&
	     peek_bytes(PEEK_BY_SYSCALL, &entry,
			bias + dynamic + i * sizeof(entry), sizeof(entry)) &&
	     entry.d_tag != DT_NULL;
	     i++) {
		if (entry.d_tag == DT_DEBUG)
			return peek64(PEEK_BY_SYSCALL,
				      entry.d_un.d_ptr +
					      offsetof(struct r_debug, r_map));
	}
	return 0;
}

static long
copy_memory(const struct peek_process *process, const struct iovec *to,
	    const struct iovec *from, size_t count)
{
	return process_vm_readv(process->pid, to, count, from, count, 0);
}

int
process_open(struct process *process, pid_t pid, struct error *error)
{
	*process = (struct process){{pid, &process->program, copy_memory},
				    .walker = pages_map(sizeof(struct walker))};
	struct program *program = &process->program;
	if (process->walker == NULL)
		return error_out_of_memory(error);
	if (read_auxiliary_vector(pid, program, error) != 0)
		return process_explain(pid, error->code, error);
	program_read_path(program, pid);
	peek_from(&process->memory);
	errno = ENOEXEC;
	bool is_readable =
		peek_bytes(PEEK_BY_SYSCALL, &(char){0}, program->segments, 1);
	int cause = errno;
	program->link = find_first_link(program);
	peek_from(NULL);
	if (!is_readable)
		return process_explain(pid, cause, error);
	return program->link != 0
		       ? 0
		       : error_set(
				 error, ENOTSUP,
				 "process %d is linked statically or is still "
				 "starting, and has no list of its code",
				 pid);
}

void
process_close(struct process *process)
{
	pages_unmap(process->walker, sizeof(*process->walker));
}

bool
process_is_same(const struct process *process)
{
	struct program now = {0};
	struct error ignored;
	read_auxiliary_vector(process->memory.pid, &now, &ignored);
	return now.segments == process->program.segments &&
	       now.vdso == process->program.vdso;
}
