/* Attaches to another process, and answers for it. */
#include "command/remote.h"

#include <errno.h>
#include <grp.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/os/subject.h"
#include "base/os/worker.h"
#include "base/pages.h"
#include "base/text.h"
#include "command/adoption.h"
#include "command/look.h"
#include "session/symbols/source_file.h"
#include "sources/backtrace/write.h"

enum { TRIES_MAX = 1000 };

struct family remote_family = {.lock = LOCK_INITIALIZER(LOCK_FAMILY)};

static void
prepare_command(void)
{
	/* An event loop's handler would collect the stops that we wait for. */
	signal(SIGCHLD, SIG_DFL);
	/* A thread that we have stopped would stay so for as long as we do. */
	signal(SIGTSTP, SIG_IGN);
	signal(SIGTTIN, SIG_IGN);
	signal(SIGTTOU, SIG_IGN);
	/* Root's groups would add to the rights that we borrow. */
	if (geteuid() == 0)
		setgroups(0, NULL);
	/* We keep three descriptors for each thread. */
	struct rlimit limit;
	if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

int
remote_attach(struct sampler *sampler, struct remote_options options,
	      struct error *error)
{
	struct family *family = &remote_family;
	if (!ARCH_READS_STACKS)
		return error_set(error, ENOTSUP,
				 "only x86-64 processes can be read");
	if (subject.pid != 0 || options.pid == getpid())
		return error_set(error, EINVAL,
				 "the command can watch one other process, and "
				 "not itself");
	prepare_command();
	family->root = options.pid;
	family->has_children = options.has_children;
	family->has_all_threads = options.has_all_threads;
	if (family_open(family, error) != 0 ||
	    subject_set(options.pid, error) != 0)
		return -1;
	subject.has_children = options.has_children;
	source_file_follow_subject();
	sampler->target = (struct target){0};
	sampler->remote_sources[SOURCE_CPU] = &remote_source_running;
	sampler->remote_sources[SOURCE_WAITS] = &remote_source_blocked;
	return 0;
}

int
remote_visit_vms(remote_vm_visitor *visit, void *argument)
{
	struct family *family = &remote_family;
	struct buffer copies = {0};
	lock_take(&family->lock);
	family_refresh(family);
	for (const struct member_process *member = family->members;
	     member != NULL; member = member->next) {
		if (member->process.vm.global != 0)
			buffer_append(&copies, &member->process,
				      sizeof(member->process));
	}
	lock_release(&family->lock);
	struct process *processes = (struct process *)copies.data;
	int status = 0;
	for (size_t i = 0; status == 0 && i < copies.size / sizeof(*processes);
	     i++) {
		processes[i].memory.program = &processes[i].program;
		status = visit(&processes[i],
			       family->has_children ? processes[i].memory.pid
						    : 0,
			       argument);
	}
	buffer_destroy(&copies);
	return status;
}

struct stacks {
	struct backtrace *backtrace;
	bool as_json;
	struct buffer *out;
	int count, cause;
};

static void
copy_stack(struct walker *walker, void *backtrace)
{
	backtrace_copy_from(backtrace, walker);
}

static bool
take_stack(struct stacks *stacks, struct process *process,
	   struct remote_thread *thread)
{
	enum look_result result = LOOK_FAILED;
	peek_from(&process->memory);
	for (int i = 0; i < TRIES_MAX && result == LOOK_FAILED; i++) {
		struct look look = {true, true, .mode = peek_claim_copies(),
				    copy_stack, stacks->backtrace};
		result = look_at_thread(process, thread, &look);
		stacks->cause = errno;
		peek_release_copies(look.mode);
	}
	peek_from(NULL);
	return result != LOOK_FAILED;
}

static void
write_stack(struct stacks *stacks, pid_t pid,
	    const struct remote_thread *thread)
{
	struct buffer *out = stacks->out, name = {0};
	text_append_clean(&name, thread->name, strlen(thread->name));
	if (stacks->as_json) {
		buffer_printf(out, "%s{\"pid\": %d, \"tid\": %d, \"name\": ",
			      stacks->count > 0 ? ",\n" : "", pid, thread->id);
		text_append_json(out, buffer_text(&name));
		buffer_puts(out, ", \"stack\": ");
	} else {
		buffer_printf(out, "%sprocess %d, thread %d (%s)\n",
			      stacks->count > 0 ? "\n" : "", pid, thread->id,
			      buffer_text(&name));
	}
	backtrace_write(stacks->backtrace, stacks->as_json, out);
	buffer_puts(out, stacks->as_json ? "}" : "");
	buffer_destroy(&name);
	stacks->count++;
}

/** On the worker, which names the frames. */
static void
write_stacks(void *argument)
{
	struct stacks *stacks = argument;
	struct family *family = &remote_family;
	lock_take(&family->lock);
	family_refresh(family);
	for (struct member_process *member = family->members; member != NULL;
	     member = member->next) {
		for (struct remote_thread *thread = member->threads;
		     thread != NULL; thread = thread->next) {
			/* The look may show that it runs a VM. */
			if (take_stack(stacks, &member->process, thread) &&
			    family_samples(family, member, thread))
				write_stack(stacks, member->process.memory.pid,
					    thread);
		}
	}
	lock_release(&family->lock);
}

int
remote_stacks(bool as_json, struct buffer *out, struct error *error)
{
	struct stacks stacks = {pages_map(sizeof(struct backtrace)), as_json,
				.out = out};
	if (stacks.backtrace == NULL)
		return error_out_of_memory(error);
	buffer_puts(out, as_json ? "{\"threads\": [" : "");
	int status = worker_call(write_stacks, &stacks, error);
	pages_unmap(stacks.backtrace, sizeof(*stacks.backtrace));
	buffer_puts(out, as_json ? "]}\n" : "");
	if (!as_json && adoption_shortfall() != NULL)
		buffer_printf(out, "\n%s\n", adoption_shortfall());
	if (status == 0 && stacks.count == 0)
		return process_explain(
			subject.pid, stacks.cause != 0 ? stacks.cause : EAGAIN,
			error);
	return status == 0 ? buffer_check(out, error) : -1;
}
