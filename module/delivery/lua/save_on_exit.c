/*
 * Saves a profile however its process ends: by return, error, exit, SIGINT,
 * SIGTERM or SIGHUP. At exit, or on a thread that a signal wakes. It is for
 * `ljprof run`, so it tells standard error what it did. That command loads
 * core.so like any host, since its script may reach that by ways of its own.
 */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/os/file.h"
#include "base/os/futex.h"
#include "base/os/lock.h"
#include "base/os/thread.h"
#include "base/text.h"
#include "base/util.h"
#include "delivery/lua/call.h"
#include "reading/signal/chain.h"
#include "session/profiler.h"
#include "session/sampler/vm_call.h"
#include "sources/jit/recorder.h"

/** So soon we are back in front of a handler that the script installs. */
#define REFRESH_PERIOD_NS (20 * NS_PER_MS)
/** A script that is ending on a signal gets this long. */
#define GRACE_NS NS_PER_SECOND

static const int signals[] = {SIGINT, SIGTERM, SIGHUP};

static struct {
	struct query query;
	char path[PATH_MAX];
	/** With a path of `-`, standard output, and whether it is used up. */
	int output;
	bool is_written;
	struct target target;
	/** A forked child saves nothing. */
	pid_t pid;
	struct lock lock;
	/** A bit for each signal that waits for the profile to be saved. */
	_Atomic uint32_t held_signals;
	/** Until then, the user has just been told of a save. */
	_Atomic int64_t quiet_until;
} saver = {.lock = LOCK_INITIALIZER(LOCK_SAVER), .output = -1};

static int
write_output(const struct buffer *file, struct error *error)
{
	saver.is_written = true;
	return file_write_all(saver.output, file->data, file->size) != 0
		       ? error_from_errno(error, "standard output")
		       : 0;
}

/** The script's own output would spoil the profile, so it is moved aside. */
static int
take_output(struct error *error)
{
	saver.output = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	if (saver.output < 0 || dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
		return error_from_errno(error, "standard output");
	snprintf(saver.path, sizeof(saver.path), "standard output");
	return 0;
}

static int
save(bool is_quiet)
{
	struct buffer file = {0};
	struct report report;
	struct error error;
	lock_take(&saver.lock);
	if (saver.is_written) {
		lock_release(&saver.lock);
		return 0;
	}
	int status = profiler_export(&saver.query, &file, &report, &error);
	if (status == 0)
		status = saver.output >= 0
				 ? write_output(&file, &error)
				 : file_replace(saver.path, &file, &error);
	if (status != 0)
		dprintf(STDERR_FILENO, "ljprof: %s\n", error.message);
	for (int i = 0; status == 0 && !is_quiet && i < report.warning_count;
	     i++)
		dprintf(STDERR_FILENO, "ljprof: warning: %s\n",
			report.warnings[i]);
	if (status == 0 && !is_quiet)
		dprintf(STDERR_FILENO,
			"ljprof: saved %" PRIu64 " samples in %s\n",
			report.samples, saver.path);
	lock_release(&saver.lock);
	buffer_destroy(&file);
	return status;
}

static void
save_at_exit(int exit_status, void *unused)
{
	(void)unused;
	if (getpid() != saver.pid)
		return;
	fflush(NULL);
	if (save(clock_ns(CLOCK_MONOTONIC) < saver.quiet_until) != 0 &&
	    exit_status == EXIT_SUCCESS)
		_exit(EXIT_FAILURE);
}

#ifdef __GLIBC__
#define call_at_exit() on_exit(save_at_exit, NULL)
#else
/** The status is unknown here, so a failed save replaces any. */
static void
save_at_any_exit(void)
{
	save_at_exit(EXIT_SUCCESS, NULL);
}
#define call_at_exit() atexit(save_at_any_exit)
#endif

/** Holds a signal back until the profile is safe, unless it is repeated. */
static bool
on_ending_signal(int signo, siginfo_t *info, ucontext_t *context)
{
	(void)info;
	(void)context;
	uint32_t bit = 1U << signo;
	if (getpid() != saver.pid ||
	    (atomic_fetch_or(&saver.held_signals, bit) & bit) != 0)
		return false;
	futex_wake(&saver.held_signals);
	return true;
}

static void
find_interrupt_hook(const ucontext_t *context, void *is_found)
{
	(void)context;
	lua_State *vm = saver.target.state;
	*(bool *)is_found = vm_call_is_attached(vm) &&
			    lua_gethookmask(vm) == (LUA_MASKCALL | LUA_MASKRET |
						    LUA_MASKCOUNT);
}

/**
 * luajit answers Ctrl-C with a hook, which a compiled loop never runs, and
 * leaves the next one to the default action.
 */
static void
finish_interrupt(void)
{
	bool is_stuck = false;
	struct error ignored;
	if (signal_chain_is_default(SIGINT))
		vm_call_in_signal(&saver.target, find_interrupt_hook, &is_stuck,
				  &ignored);
	if (!is_stuck)
		return;
	save(true);
	signal_chain_pass_on(saver.target.thread_id, SIGINT);
}

static void
save_and_pass_on(uint32_t held)
{
	saver.quiet_until = DEADLINE_NEVER;
	save(false);
	saver.quiet_until = deadline_in(GRACE_NS);
	saver.held_signals &= ~held;
	for (size_t i = 0; i < lengthof(signals); i++) {
		if ((held & 1U << signals[i]) != 0)
			signal_chain_pass_on(saver.target.thread_id,
					     signals[i]);
	}
}

/** The script may survive any number of signals, and each may be its last. */
static void *
save_on_signals(void *unused)
{
	for (int64_t interrupt_due = DEADLINE_NEVER;;) {
		futex_wait_while(&saver.held_signals, 0,
				 deadline_in(REFRESH_PERIOD_NS));
		uint32_t held = saver.held_signals;
		if (held != 0)
			save_and_pass_on(held);
		if ((held & 1U << SIGINT) != 0)
			interrupt_due = deadline_in(GRACE_NS);
		if (clock_ns(CLOCK_MONOTONIC) >= interrupt_due) {
			interrupt_due = DEADLINE_NEVER;
			finish_interrupt();
		}
		signal_chain_refresh();
		jit_recorder_look();
	}
	return unused;
}

/** The path is absolute. */
static int
arm(lua_State *vm, const struct query *query, const char *path,
    struct error *error)
{
	if (saver.pid != 0)
		return error_set(error, EALREADY,
				 "a profile is to be saved at the end already");
	if (snprintf(saver.path, sizeof(saver.path), "%s", path) >=
	    (int)sizeof(saver.path))
		return error_set(error, EINVAL, "the path is too long");
	if (strcmp(path, "-") == 0 && take_output(error) != 0)
		return -1;
	saver.query = (struct query){.id = query->id,
				     .kind = query->kind,
				     .format = query->format,
				     .view = query->view};
	target_describe(&saver.target, vm);
	if (thread_start("ljprof-save", save_on_signals, NULL, error) != 0)
		return -1;
	saver.pid = getpid();
	if (call_at_exit() != 0)
		return error_out_of_memory(error);
	for (size_t i = 0; i < lengthof(signals); i++) {
		struct sigaction action;
		sigaction(signals[i], NULL, &action);
		/* Under nohup, SIGHUP must stay ignored, also for children. */
		if (action.sa_handler != SIG_IGN &&
		    signal_chain_join(signals[i], on_ending_signal, error) != 0)
			return -1;
	}
	return 0;
}

static int
run_save_at_end(struct call *call)
{
	const char *path = "";
	struct query query;
	if (query_parse(call->options, KIND_MANUAL, &query, &call->error) !=
		    0 ||
	    option_string(call->options, "path", &path, &call->error) != 0)
		return -1;
	return call_return_true(call,
				arm(call->vm, &query, path, &call->error));
}

/** Returns `from` and `to` in Unix seconds, or 0. */
static int
run_check_query(struct call *call)
{
	struct query query;
	if (query_parse(call->options, KIND_MANUAL, &query, &call->error) != 0)
		return -1;
	lua_pushnumber(call->L, (double)query.from_ns / NS_PER_SECOND);
	lua_pushnumber(call->L, (double)query.to_ns / NS_PER_SECOND);
	return 2;
}

/** parse_duration({text =}): nanoseconds, or false. */
static int
run_parse_duration(struct call *call)
{
	const char *text = "";
	int64_t ns;
	if (option_string(call->options, "text", &text, &call->error) != 0)
		return -1;
	if (duration_parse(text, &ns))
		lua_pushnumber(call->L, (double)ns);
	else
		lua_pushboolean(call->L, false);
	return 1;
}

const struct binding script_bindings[] = {
	{"check_query", .run = run_check_query},
	{"parse_duration", .run = run_parse_duration},
	{"save_at_end", .run = run_save_at_end},
	{0},
};
