/*
 * Prints the stack from a signal handler, where the heap may be corrupt and its
 * lock held. Symbolization needs both, so a copy of the process does it, and
 * may hang or die: the handler then prints what it knows by itself.
 */
#include "sources/backtrace/crash.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>
#include <strings.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/os/descriptors.h"
#include "base/os/file.h"
#include "base/os/futex.h"
#include "base/os/thread.h"
#include "base/pages.h"
#include "base/util.h"
#include "reading/signal/chain.h"
#include "session/symbols/libdw.h"
#include "sources/backtrace/line.h"
#include "sources/backtrace/write.h"

enum { SYMBOLIZE_TIMEOUT_SECONDS = 2, CRASH_SIGNAL_COUNT = 5 };

/** The signals of a crash come first. */
static const struct {
	int number;
	const char *name;
} signals[] = {
	{SIGSEGV, "SIGSEGV"}, {SIGBUS, "SIGBUS"},   {SIGILL, "SIGILL"},
	{SIGFPE, "SIGFPE"},   {SIGABRT, "SIGABRT"}, {SIGHUP, "SIGHUP"},
	{SIGINT, "SIGINT"},   {SIGQUIT, "SIGQUIT"}, {SIGTERM, "SIGTERM"},
	{SIGUSR1, "SIGUSR1"}, {SIGUSR2, "SIGUSR2"}, {SIGALRM, "SIGALRM"},
	{SIGTRAP, "SIGTRAP"}, {SIGSYS, "SIGSYS"},   {SIGXCPU, "SIGXCPU"},
	{SIGPIPE, "SIGPIPE"},
};

struct workspace {
	const lua_State *vm;
	struct backtrace backtrace;
	_Alignas(16) char child_stack[THREAD_STACK_SIZE];
};

static struct workspace *workspace;
static _Atomic uint32_t reporting_thread;
static bool has_reported_crash;

static void
give_up(int signo)
{
	(void)signo;
	_exit(1);
}

/** Runs in the copy. It writes everything at once, when all has gone well. */
static int
name_in_child(void *channel)
{
	locks_set_held(0);
	struct sigaction action = {.sa_handler = give_up};
	for (int i = 0; i < CRASH_SIGNAL_COUNT; i++)
		sigaction(signals[i].number, &action, NULL);
	sigaction(SIGALRM, &action, NULL);
	sigaddset(&action.sa_mask, SIGALRM);
	pthread_sigmask(SIG_UNBLOCK, &action.sa_mask, NULL);
	alarm(SYMBOLIZE_TIMEOUT_SECONDS);
	int out = *(const int *)channel;
	/* malloc() must not complain to the user about this copy. */
	close(STDERR_FILENO);
	fork_reset();
	descriptors_after_fork();
	struct buffer text = {0};
	backtrace_write(&workspace->backtrace, false, &text);
	_exit(text.failed || file_write_all(out, text.data, text.size) != 0);
}

/** Never under the number of a standard stream that the host has closed. */
static int
open_channel(void)
{
	int fd = (int)syscall(SYS_memfd_create, "ljprof-stack", MFD_CLOEXEC);
	if (fd < 0 || fd > STDERR_FILENO)
		return fd;
	int moved =
		(int)syscall(SYS_fcntl, fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	close(fd);
	return moved;
}

static bool
print_with_names(void)
{
	int channel = open_channel();
	if (channel < 0)
		return false;
	/* Not fork(): its handlers lock, and the host would get SIGCHLD. */
	pid_t child =
		clone(name_in_child, workspace->child_stack + THREAD_STACK_SIZE,
		      0, &channel);
	int status = 1;
	while (child > 0 && waitpid(child, &status, __WALL) < 0 &&
	       errno == EINTR)
		continue;
	bool is_named = status == 0;
	char text[BACKTRACE_LINE_MAX];
	for (ssize_t size, at = 0;
	     is_named && (size = pread(channel, text, sizeof(text), at)) > 0;
	     at += size)
		file_write_all(STDERR_FILENO, text, size);
	close(channel);
	return is_named;
}

static void
print_as_known(const struct backtrace *backtrace)
{
	for (uint32_t i = 0; i < backtrace->count; i++) {
		struct backtrace_line line;
		char text[BACKTRACE_LINE_MAX];
		backtrace_line_init(&line, backtrace, &backtrace->frames[i],
				    backtrace->frames[i].caller_name);
		file_write_all(STDERR_FILENO, text,
			       backtrace_line_format(&line, i, text));
	}
}

static void
print_text(const char *text)
{
	file_write_all(STDERR_FILENO, text, strlen(text));
}

/** Waits for another thread's report. False if ours is what has failed. */
static bool
begin_report(void)
{
	uint32_t self = syscall(SYS_gettid);
	int64_t deadline =
		deadline_in(NS_PER_SECOND * 2 * SYMBOLIZE_TIMEOUT_SECONDS);
	for (uint32_t other = 0;
	     !atomic_compare_exchange_strong(&reporting_thread, &other, self);
	     other = 0) {
		if (other == self ||
		    !futex_wait_while(&reporting_thread, other, deadline))
			return false;
	}
	return true;
}

static bool
on_crash_signal(int signo, siginfo_t *info, ucontext_t *context)
{
	(void)info;
	size_t index = 0;
	while (signals[index].number != signo)
		index++;
	/* A host's handler often ends in abort(), which is no second crash. */
	if ((signo == SIGABRT && has_reported_crash) || !begin_report())
		return false;
	has_reported_crash |= index < CRASH_SIGNAL_COUNT;
	backtrace_interrupted(&workspace->backtrace, context);
	print_text("ljprof: stack at ");
	print_text(signals[index].name);
	print_text(":\n");
	if (!print_with_names())
		print_as_known(&workspace->backtrace);
	reporting_thread = 0;
	futex_wake(&reporting_thread);
	return false;
}

/** By number, or by name with or without `SIG`; 0 for any other. */
static int
signal_from_json(const json_t *value)
{
	const char *name = json_string_value(value);
	for (size_t i = 0; i < lengthof(signals); i++) {
		if (name == NULL
			    ? json_number_value(value) == signals[i].number
			    : strcasecmp(name, signals[i].name) == 0 ||
				      strcasecmp(name, signals[i].name +
							       strlen("SIG")) ==
					      0)
			return signals[i].number;
	}
	return 0;
}

static int
parse_signals(struct options options, sigset_t *chosen, struct error *error)
{
	static const char *const known[] = {"signals", NULL};
	if (options_check_known(options, known, error) != 0)
		return -1;
	sigemptyset(chosen);
	const json_t *list = json_object_get(options.values, "signals");
	for (int i = 0; list == NULL && i < CRASH_SIGNAL_COUNT; i++)
		sigaddset(chosen, signals[i].number);
	if (list != NULL && json_array_size(list) == 0)
		return option_refuse(options, "signals",
				     "a list such as {'SIGINT'}", error);
	for (size_t i = 0; i < json_array_size(list); i++) {
		const json_t *item = json_array_get(list, i);
		if (signal_from_json(item) != 0) {
			sigaddset(chosen, signal_from_json(item));
			continue;
		}
		struct buffer names = {0};
		for (size_t n = 0; n < lengthof(signals); n++)
			buffer_printf(&names, " %s", signals[n].name);
		error_set(
			error, EINVAL,
			"item %zu of option 'signals' (%.40s) must be one of%s",
			i + 1,
			json_is_string(item) ? json_string_value(item)
					     : "not a name",
			buffer_text(&names));
		buffer_destroy(&names);
		return -1;
	}
	return 0;
}

int
crash_report_enable(lua_State *vm, struct options options, struct error *error)
{
	struct target target;
	sigset_t chosen;
	if (target_init(&target, vm, error) != 0 ||
	    parse_signals(options, &chosen, error) != 0)
		return -1;
	if (workspace == NULL)
		workspace = pages_map(sizeof(*workspace));
	if (workspace == NULL)
		return error_out_of_memory(error);
	/* Now, since a crash may leave the loader locked. */
	struct error costs_only_names;
	libdw_load(&costs_only_names);
	workspace->backtrace.walker.vm = target.vm;
	workspace->vm = target.state;
	signal_chain_refresh();
	for (size_t i = 0; i < lengthof(signals); i++) {
		if (sigismember(&chosen, signals[i].number) &&
		    signal_chain_join(signals[i].number, on_crash_signal,
				      error) != 0)
			return -1;
	}
	return 0;
}

void
crash_report_forget(const lua_State *vm)
{
	if (workspace != NULL && workspace->vm == vm)
		workspace->backtrace.walker.vm.global = 0;
}
