/*
 * stepper HOST ARGUMENTS: runs a host under ptrace and delivers SIGPROF at the
 * instructions that the host orders. It knows nothing of ljprof or of symbols.
 *
 * The trap flag is set as the host's own. The kernel then clears it for a
 * handler and restores it afterwards, so that a step takes one stop.
 */
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "order.h"

enum { TRAP_FLAG = 0x100 };

struct task {
	pid_t host;
	enum order order;
	uint64_t first, second, delay;
	/** This instruction jumps to the code of the function. */
	bool is_jumping;
	bool is_reached;
	/** The frame's base when the place was reached. */
	uint64_t base;
	uint64_t sent;
};

static uint32_t
read_word(const struct task *task, uint64_t address)
{
	return (uint32_t)ptrace(PTRACE_PEEKDATA, task->host, address, NULL);
}

/** As in libunwind, where signals would merge into one. */
static bool
is_sigprof_blocked(const struct task *task)
{
	uint64_t mask = 0;
	ptrace(PTRACE_GETSIGMASK, task->host, sizeof(mask), &mask);
	return (mask >> (SIGPROF - 1) & 1) != 0;
}

static bool
is_dispatch_jump(uint32_t code)
{
	/* jmp [r14 + index * 8] */
	return (code & 0xffffff) == 0x24ff41;
}

static bool
reaches_place(struct task *task, const struct user_regs_struct *registers)
{
	if (task->order == ORDER_AT_CODE)
		return registers->rip - task->first <= task->second;
	if (task->order == ORDER_AT_VALUE)
		return read_word(task, task->first) == (uint32_t)task->second;
	if (task->is_jumping)
		return true;
	/* A frame's function is one or two slots below its base, in rdx. */
	task->is_jumping =
		is_dispatch_jump(read_word(task, registers->rip)) &&
		(read_word(task, registers->rdx - 8) == (uint32_t)task->first ||
		 read_word(task, registers->rdx - 16) == (uint32_t)task->first);
	return false;
}

/** Returns the signal to deliver before the next instruction, or 0. */
static int
on_step(struct task *task, struct user_regs_struct *registers)
{
	if (task->order == ORDER_EVERYWHERE)
		return is_sigprof_blocked(task) ? 0 : SIGPROF;
	if (!task->is_reached) {
		task->is_reached = reaches_place(task, registers);
		task->base = registers->rdx;
	}
	bool has_left = task->order == ORDER_IN_FUNCTION &&
			registers->rdx != task->base;
	if (!task->is_reached || (task->delay-- > 0 && !has_left))
		return 0;
	registers->eflags &= ~TRAP_FLAG;
	ptrace(PTRACE_SETREGS, task->host, NULL, registers);
	return has_left ? 0 : SIGPROF;
}

static int
on_trap(struct task *task)
{
	siginfo_t info;
	struct user_regs_struct registers;
	ptrace(PTRACE_GETSIGINFO, task->host, NULL, &info);
	ptrace(PTRACE_GETREGS, task->host, NULL, &registers);
	if (info.si_code == TRAP_TRACE) {
		int signo = on_step(task, &registers);
		task->sent += signo != 0;
		return signo;
	}
	if (info.si_code != SI_KERNEL)
		return 0;
	registers.rax = task->sent;
	*task = (struct task){.host = task->host,
			      .order = registers.rdi,
			      .first = registers.rsi,
			      .second = registers.rdx,
			      .delay = registers.rcx};
	registers.eflags &= ~TRAP_FLAG;
	registers.eflags |= task->order != ORDER_END ? TRAP_FLAG : 0;
	ptrace(PTRACE_SETREGS, task->host, NULL, &registers);
	return 0;
}

int
main(int count, char **arguments)
{
	struct task task = {.host = count > 1 ? fork() : -1};
	if (task.host == 0 && ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0)
		execv(arguments[1], arguments + 1);
	if (task.host <= 0) {
		perror("usage: stepper HOST ARGUMENTS");
		return 2;
	}
	int status = 0;
	waitpid(task.host, &status, 0);
	ptrace(PTRACE_SETOPTIONS, task.host, NULL, PTRACE_O_EXITKILL);
	while (WIFSTOPPED(status)) {
		long signo = WSTOPSIG(status) == SIGTRAP ? on_trap(&task)
							 : WSTOPSIG(status);
		ptrace(PTRACE_CONT, task.host, NULL, signo);
		waitpid(task.host, &status, 0);
	}
	if (WIFSIGNALED(status))
		fprintf(stderr, "the host died of signal %d\n",
			WTERMSIG(status));
	return WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}
