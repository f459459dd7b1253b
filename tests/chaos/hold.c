/*
 * hold TID CALLS MS: holds one thread of another process for MS milliseconds.
 * It first lets the thread enter or leave CALLS system calls, so as to catch it
 * at work and not in the sleep in which it spends most of its time.
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PATIENCE_US = 500000, EXIT_GONE = 3 };

static pid_t thread;
static volatile sig_atomic_t is_late;

static void
stop_waiting(int signal)
{
	(void)signal;
	is_late = 1;
	/* NOLINTNEXTLINE(*-sig*): it is a bare system call. */
	ptrace(PTRACE_INTERRUPT, thread, 0L, 0L);
}

int
main(int count, char **arguments)
{
	if (count != 4)
		return 2;
	thread = (pid_t)strtol(arguments[1], NULL, 10);
	long calls = strtol(arguments[2], NULL, 10), pending = 0;
	if (ptrace(PTRACE_SEIZE, thread, 0L, (long)PTRACE_O_TRACESYSGOOD) !=
	    0) {
		perror("ptrace");
		return EXIT_GONE;
	}
	signal(SIGALRM, stop_waiting);
	setitimer(ITIMER_REAL,
		  &(struct itimerval){.it_value = {0, PATIENCE_US}}, NULL);
	ptrace(PTRACE_INTERRUPT, thread, 0L, 0L);
	for (int status;; ptrace(PTRACE_SYSCALL, thread, 0L, pending)) {
		if (waitpid(thread, &status, __WALL) < 0 || !WIFSTOPPED(status))
			return EXIT_GONE;
		/* A signal on its way to the thread must still arrive. */
		int signal = WSTOPSIG(status);
		pending = status >> 16 == 0 && signal < 0x80 ? signal : 0;
		if (is_late || calls-- == 0)
			break;
	}
	signal(SIGALRM, SIG_IGN);
	usleep(strtol(arguments[3], NULL, 10) * 1000);
	ptrace(PTRACE_DETACH, thread, 0L, pending);
	return 0;
}
