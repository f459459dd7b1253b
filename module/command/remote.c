/* Attaches to another process, and answers for it. */
#include "command/remote.h"

#include <errno.h>
#include <grp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/os/worker.h"
#include "base/pages.h"
#include "base/text.h"
#include "command/remote_files.h"
#include "command/remote_vm.h"
#include "command/thread_stack.h"
#include "reading/vm/objects.h"
#include "session/interfaces/subject.h"
#include "sources/backtrace/write.h"
#include "sources/memory/kernel_figures.h"

enum { TRIES_MAX = 1000, CHEAP_INTERVAL_MS = 10 };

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

/** The lock is not held during a call. */
static int
visit_vms(const struct target *target, vm_visitor *visit, void *argument)
{
	(void)target;
	struct buffer copies = {0};
	lock_take(&process_tree.lock);
	process_tree_refresh();
	for (const struct process_node *node = process_tree.processes;
	     node != NULL; node = node->next) {
		if (node->process.vm.global != 0)
			buffer_append(&copies, &node->process,
				      sizeof(node->process));
	}
	lock_release(&process_tree.lock);
	struct process *processes = (struct process *)copies.data;
	int status = 0;
	for (size_t i = 0; status == 0 && i < copies.size / sizeof(*processes);
	     i++) {
		processes[i].memory.program = &processes[i].program;
		status = visit(
			&processes[i].vm, &processes[i].memory,
			process_tree.has_children ? processes[i].memory.pid : 0,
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
	backtrace_copy(backtrace, walker, 0);
}

static bool
take_stack(struct stacks *stacks, struct process *process,
	   struct remote_thread *thread)
{
	enum thread_state result = THREAD_UNREAD;
	peek_from(&process->memory);
	for (int i = 0; i < TRIES_MAX && result == THREAD_UNREAD; i++) {
		struct stack_request request = {true, true,
						.mode = peek_claim_copies(),
						copy_stack, stacks->backtrace};
		result = thread_stack_read(process, thread, &request);
		stacks->cause = errno;
		peek_release_copies(request.mode);
	}
	peek_from(NULL);
	return result != THREAD_UNREAD;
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
write_each_stack(void *argument)
{
	struct stacks *stacks = argument;
	lock_take(&process_tree.lock);
	process_tree_refresh();
	for (struct process_node *node = process_tree.processes; node != NULL;
	     node = node->next) {
		for (struct remote_thread *thread = node->threads;
		     thread != NULL; thread = thread->next) {
			/* The look may show that it runs a VM. */
			if (take_stack(stacks, &node->process, thread) &&
			    process_tree_samples(node, thread))
				write_stack(stacks, node->process.memory.pid,
					    thread);
		}
	}
	lock_release(&process_tree.lock);
}

static int
write_stacks(bool as_json, struct buffer *out, struct error *error)
{
	struct stacks stacks = {pages_map(sizeof(struct backtrace)), as_json,
				.out = out};
	if (stacks.backtrace == NULL)
		return error_out_of_memory(error);
	buffer_puts(out, as_json ? "{\"threads\": [" : "");
	int status = worker_call(write_each_stack, &stacks, error);
	pages_unmap(stacks.backtrace, sizeof(*stacks.backtrace));
	buffer_puts(out, as_json ? "]}\n" : "");
	if (!as_json && remote_vm_warning() != NULL)
		buffer_printf(out, "\n%s\n", remote_vm_warning());
	if (status == 0 && stacks.count == 0)
		return process_explain(
			process_tree.root,
			stacks.cause != 0 ? stacks.cause : EAGAIN, error);
	return status == 0 ? buffer_check(out, error) : -1;
}

static pid_t
root_pid(void)
{
	return process_tree.root;
}

static int
check(enum ability ability, const struct target *target, struct error *error)
{
	(void)target;
	return ability == ABILITY_SAMPLE_TIME || ability == ABILITY_LIST_TASKS
		       ? 0
		       : error_set(error, ENOTSUP,
				   "this needs ljprof inside process %d, which "
				   "is read from outside",
				   root_pid());
}

static const char *
hides(enum finding_kind kind)
{
	if (kind == FINDING_SLOW || kind == FINDING_JIT)
		return "that takes ljprof inside the process";
	return kind == FINDING_LEAK && process_tree.has_children
		       ? "that takes the pid of one worker"
		       : NULL;
}

static void
list_threads(struct thread_list *list)
{
	list->count = 0;
	lock_take(&process_tree.lock);
	process_tree_refresh();
	for (const struct process_node *node = process_tree.processes;
	     node != NULL; node = node->next) {
		for (const struct remote_thread *thread = node->threads;
		     thread != NULL && list->count < THREAD_LIST_MAX;
		     thread = thread->next) {
			struct listed_thread *listed =
				&list->all[list->count++];
			listed->id = thread->id;
			memcpy(listed->name, thread->name,
			       sizeof(listed->name));
		}
	}
	lock_release(&process_tree.lock);
}

static int64_t
read_thread_clock(pid_t thread)
{
	char line[sizeof("18446744073709551615")];
	return thread_read_line(thread, thread, "schedstat", line, sizeof(line))
		       ? strtoll(line, NULL, 10)
		       : -1;
}

static int64_t
sampled_cpu_ns(clockid_t unused)
{
	(void)unused;
	return process_tree.sampled_cpu_ns;
}

static int64_t
cpu_ns(void)
{
	return process_tree.cpu_ns;
}

static int
choose_engine(const struct sampler *sampler, enum profile_engine asked,
	      struct report *report, struct error *error)
{
	(void)sampler, (void)asked, (void)error;
	report->engine = ENGINE_PTRACE;
	return 0;
}

static const struct source *
find_source(enum record_source kind, enum profile_engine engine)
{
	(void)engine;
	return kind == SOURCE_CPU     ? &remote_source_running
	       : kind == SOURCE_WAITS ? &remote_source_blocked
				      : NULL;
}

static int
add_lua_heap(const struct vm *vm, const struct peek_process *memory,
	     pid_t worker, void *bytes)
{
	(void)worker;
	peek_from(memory);
	*(uint64_t *)bytes += memory->pid == root_pid() ? vm_heap_size(vm) : 0;
	peek_from(NULL);
	return 0;
}

/** From outside, the figure of malloc() would lack its largest blocks. */
static void
measure_memory(struct memory_figures *figures, const struct target *target,
	       bool is_glance)
{
	(void)is_glance;
	*figures = (struct memory_figures){
		clock_ns(CLOCK_REALTIME) / NS_PER_MS * NS_PER_MS,
		root_pid(),
		MEMORY_LUA_HEAP + 1,
		{[MEMORY_RSS] = resident_memory(root_pid()).all}};
	visit_vms(target, add_lua_heap, &figures->bytes[MEMORY_LUA_HEAP]);
}

const struct subject remote_subject = {
	.pid = root_pid,
	.check = check,
	.hides = hides,
	.list_threads = list_threads,
	.thread_cpu_ns = read_thread_clock,
	.sampled_cpu_ns = sampled_cpu_ns,
	.cpu_ns = cpu_ns,
	.open_binary = remote_files_open_binary,
	.debug_directory = remote_debug_directory,
	.stat_file = remote_files_stat,
	.read_file = remote_files_read,
	.choose_engine = choose_engine,
	.source = find_source,
	/* Each sample stops the thread. */
	.cheap_interval_ms = CHEAP_INTERVAL_MS,
	.visit_vms = visit_vms,
	.measure_memory = measure_memory,
	.write_stacks = write_stacks,
};

int
remote_attach(struct remote_options options, struct error *error)
{
	if (!ARCH_READS_STACKS)
		return error_set(error, ENOTSUP,
				 "only " ARCH_READABLE
				 " processes can be read");
	if (subject == &remote_subject || options.pid == getpid())
		return error_set(error, EINVAL,
				 "the command can watch one other process, and "
				 "not itself");
	prepare_command();
	process_tree.root = options.pid;
	process_tree.has_children = options.has_children;
	process_tree.has_all_threads = options.has_all_threads;
	if (process_tree_open(error) != 0 ||
	    remote_files_hold(options.pid, error) != 0)
		return -1;
	return 0;
}
