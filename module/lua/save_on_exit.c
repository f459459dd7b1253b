/* Saves a profile at the end. At exit, or on a thread that a signal wakes. */
#include "lua/save_on_exit.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/util.h"
#include "control/attachment.h"
#include "control/profiler.h"
#include "os/file.h"
#include "os/thread.h"
#include "signal/chain.h"

static struct {
	struct query query;
	char path[PATH_MAX];
	lua_State *vm;
	pthread_t vm_thread;
	/** A forked child saves nothing. */
	pid_t pid;
	pthread_mutex_t lock;
	sem_t woken;
	_Atomic int held_signal;
} saver = {.lock = PTHREAD_MUTEX_INITIALIZER};

static int
save(bool is_quiet)
{
	struct buffer file = {0};
	struct report report;
	struct error error;
	pthread_mutex_lock(&saver.lock);
	int status = profiler_export(&saver.query, &file, &report, &error) != 0
			     ? -1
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
	pthread_mutex_unlock(&saver.lock);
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
	if (save(saver.held_signal != 0) != 0 && exit_status == EXIT_SUCCESS)
		_exit(EXIT_FAILURE);
}

/** Holds the first signal back until the profile is safe. */
static bool
on_ending_signal(int signo, siginfo_t *info, ucontext_t *context)
{
	(void)info;
	(void)context;
	int none = 0;
	if (getpid() != saver.pid ||
	    !atomic_compare_exchange_strong(&saver.held_signal, &none, signo))
		return false;
	sem_post(&saver.woken);
	return true;
}

static void *
save_on_signal(void *unused)
{
	while (sem_wait(&saver.woken) != 0)
		continue;
	save(false);
	pthread_kill(saver.vm_thread, saver.held_signal);
	/*
	 * luajit answers Ctrl-C with a hook, which a compiled loop never runs.
	 */
	thread_sleep(NS_PER_SECOND);
	if (saver.held_signal == SIGINT && profiler_is_attached(saver.vm) &&
	    lua_gethookmask(saver.vm) ==
		    (LUA_MASKCALL | LUA_MASKRET | LUA_MASKCOUNT))
		pthread_kill(saver.vm_thread, SIGINT);
	return unused;
}

int
save_on_exit_arm(lua_State *vm, const struct query *query, const char *path,
		 struct error *error)
{
	static const int signals[] = {SIGINT, SIGTERM, SIGHUP};
	if (saver.pid != 0)
		return error_set(error, EALREADY,
				 "a profile is to be saved at the end already");
	if (snprintf(saver.path, sizeof(saver.path), "%s", path) >=
	    (int)sizeof(saver.path))
		return error_set(error, EINVAL, "the path is too long");
	saver.query = (struct query){.id = query->id,
				     .kind = query->kind,
				     .format = query->format,
				     .view = query->view};
	saver.vm = vm;
	saver.vm_thread = pthread_self();
	sem_init(&saver.woken, 0, 0);
	if (thread_start("ljprof-save", save_on_signal, NULL, error) != 0)
		return -1;
	saver.pid = getpid();
	if (on_exit(save_at_exit, NULL) != 0)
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
