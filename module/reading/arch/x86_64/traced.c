/* The registers of a thread that ptrace has stopped. The command only. */
#include <errno.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>

#include "reading/arch/arch.h"

/* The kernel's own results for a call that it will start again. */
enum { RESTART_FIRST = 512, RESTART_UNLESS_HANDLED = 514, RESTART_LAST = 516 };

/** signal(7) lists these as failing after a stop. None has done anything. */
static bool
fails_after_stop(long call)
{
	return arch_call_polls(call) || call == SYS_read || call == SYS_readv ||
	       call == SYS_write || call == SYS_writev || call == SYS_accept ||
	       call == SYS_accept4 || call == SYS_recvfrom ||
	       call == SYS_recvmsg || call == SYS_recvmmsg ||
	       call == SYS_sendto || call == SYS_sendmsg || call == SYS_semop ||
	       call == SYS_semtimedop || call == SYS_rt_sigtimedwait ||
	       call == SYS_io_getevents;
}

bool
arch_read_traced(pid_t thread, struct registers *registers)
{
	struct user_regs_struct r = {0};
	ptrace(PTRACE_GETREGS, thread, NULL, &r);
	*registers = (struct registers){
		.value = {r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp,
			  r.rsp, r.r8, r.r9, r.r10, r.r11, r.r12, r.r13, r.r14,
			  r.r15, r.rip}};
	long call = (long)r.orig_rax, failure = -(long)r.rax;
	if (call < 0)
		return false;
	if (failure == EINTR && fails_after_stop(call))
		ptrace(PTRACE_POKEUSER, thread,
		       (void *)offsetof(struct user_regs_struct, rax),
		       (void *)-(long)RESTART_UNLESS_HANDLED);
	return failure == EINTR ||
	       (failure >= RESTART_FIRST && failure <= RESTART_LAST);
}
