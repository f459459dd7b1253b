/* A child that the host does not notice. Any thread. */
#include "sources/retained/process_copy.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/os/thread.h"
#include "base/pages.h"
#include "base/util.h"
#include "reading/signal/peek.h"
#include "sources/memory/kernel_figures.h"

/** As the benchmark finds on a virtual machine, without huge pages. */
#define PAUSE_NS_PER_MIB 35000
#define WAIT_MAX_NS (20 * NS_PER_MS)

enum { STACK_SIZE = 256 << 10, CLOSE_RANGE = 436, UNSHARE = 2 };

struct task {
	void (*run)(void *argument);
	void *argument;
	pid_t parent;
	int timeout_seconds;
};

int64_t
process_copy_expected_pause_ns(void)
{
	/* The kernel copies the page tables, but not those of mapped files. */
	return (int64_t)(resident_memory(0).anonymous >> 20) * PAUSE_NS_PER_MIB;
}

static void
on_fault(int signo, siginfo_t *info, void *context)
{
	(void)signo, (void)info;
	if (!arch_recover(context))
		_exit(1);
}

/** The host's signals stay blocked, so none of its handlers runs here. */
static void
take_signals(void)
{
	struct sigaction action = {.sa_sigaction = on_fault,
				   .sa_flags = SA_SIGINFO};
	sigaction(SIGSEGV, &action, NULL);
	sigaction(SIGBUS, &action, NULL);
	sigaction(SIGALRM, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
	sigaddset(&action.sa_mask, SIGSEGV);
	sigaddset(&action.sa_mask, SIGBUS);
	sigaddset(&action.sa_mask, SIGALRM);
	pthread_sigmask(SIG_UNBLOCK, &action.sa_mask, NULL);
}

static void
offer_to_oom_killer(void)
{
	static const char first[] = "1000";
	int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
	if (fd >= 0) {
		(void)!write(fd, first, sizeof(first) - 1);
		close(fd);
	}
}

static int
run_in_copy(void *argument)
{
	const struct task *task = argument;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != task->parent)
		_exit(1);
	/*
	 * Before Linux 5.9 this fails, and the host's table stays shared.
	 * Either way, a port that the host closes is closed.
	 */
	syscall(CLOSE_RANGE, 0, ~0U, UNSHARE);
	prctl(PR_SET_NAME, "ljprof-copy");
	offer_to_oom_killer();

	take_signals();
	peek_note_alone();
	alarm(task->timeout_seconds);
	task->run(task->argument);
	_exit(0);
}

/** Not fork(): the host's handlers would run, and it would get SIGCHLD. */
static pid_t
start_copy(struct task *task)
{
	char *stack = pages_map(STACK_SIZE);
	if (stack == NULL)
		return -1;
	sigset_t saved;
	thread_block_signals(&saved);
	pid_t child = clone(run_in_copy, stack + STACK_SIZE, CLONE_FILES, task);
	pthread_sigmask(SIG_SETMASK, &saved, NULL);
	pages_unmap(stack, STACK_SIZE);
	return child;
}

/** Returns its status. */
static int
await_copy(pid_t child, int64_t deadline)
{
	int status = 0;
	for (int64_t delay = NS_PER_MS;
	     waitpid(child, &status, __WALL | WNOHANG) == 0;
	     delay = MIN(2 * delay, WAIT_MAX_NS)) {
		/* Its own alarm cannot end it while it is stopped. */
		if (clock_ns(CLOCK_MONOTONIC) > deadline)
			kill(child, SIGKILL);
		thread_sleep(delay);
	}
	return status;
}

int
process_copy_run(void (*run)(void *argument), void *argument,
		 int timeout_seconds, struct error *error)
{
	struct task task = {run, argument, getpid(), timeout_seconds};
	int64_t deadline = deadline_in(timeout_seconds * NS_PER_SECOND);
	pid_t child = start_copy(&task);
	if (child < 0)
		return error_from_errno(error,
					"cannot make a copy of the process");
	int status = await_copy(child, deadline + NS_PER_SECOND);
	if (status == 0)
		return 0;
	if (clock_ns(CLOCK_MONOTONIC) >= deadline)
		return error_set(
			error, ETIMEDOUT,
			"the copy of the process did not finish within %d s",
			timeout_seconds);
	if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL)
		return error_set(error, ENOMEM,
				 "the copy of the process was killed, most "
				 "likely for a lack of memory");
	return error_set(error, EIO, "the copy of the process has failed");
}
