/* Registers, faults and system calls of x86-64. Signal-safe. */
#include <sys/syscall.h>

#include "reading/arch/arch.h"

struct load_site {
	/** Each is relative to its own address. */
	int32_t load, next;
};

extern const struct load_site sites_begin[] __asm__("__start_peek_sites");
extern const struct load_site sites_end[] __asm__("__stop_peek_sites");

void
registers_from_context(struct registers *registers, const mcontext_t *context)
{
	static const uint8_t order[REGISTER_COUNT] = {
		REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
		REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
		REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
	registers->is_caller = false;
	for (size_t i = 0; i < REGISTER_COUNT; i++)
		registers->value[i] = context->gregs[order[i]];
}

void
registers_from_switch(struct registers *registers, const uintptr_t *saved,
		      uintptr_t sp)
{
	/* r15 to r12, rbx, rbp, and the address to return to. */
	static const uint8_t order[] = {15, 14,          13,         12,
					3,  REGISTER_FP, REGISTER_PC};
	*registers = (struct registers){.is_caller = true};
	for (size_t i = 0; i < sizeof(order); i++)
		registers->value[order[i]] = saved[i];
	registers->value[REGISTER_SP] = sp + ARCH_SWITCH_BYTES;
}

bool
arch_copy(void *to, uintptr_t address, size_t size)
{
	__asm__ volatile(ARCH_RECOVERABLE("rep movsb")
			 : "+D"(to), "+S"(address), "+c"(size)
			 :
			 : "memory");
	return size == 0;
}

bool
arch_recover(ucontext_t *context)
{
	greg_t *pc = &context->uc_mcontext.gregs[REG_RIP];
	for (const struct load_site *at = sites_begin; at < sites_end; at++) {
		if (*pc == (greg_t)&at->load + at->load) {
			*pc = (greg_t)&at->next + at->next;
			return true;
		}
	}
	return false;
}

bool
arch_call_polls(long call)
{
	enum { EPOLL_PWAIT2 = 441 };
	return call == SYS_epoll_wait || call == SYS_epoll_pwait ||
	       call == EPOLL_PWAIT2 || call == SYS_poll || call == SYS_ppoll ||
	       call == SYS_select || call == SYS_pselect6;
}

bool
arch_leaves_kernel(const mcontext_t *context)
{
	/*
	 * `syscall` leaves the address after it in rcx, and a restart steps
	 * back over it. A fault sets the resume flag.
	 */
	enum { SYSCALL_SIZE = 2, RESUME_FLAG = 1 << 16 };
	const greg_t *saved = context->gregs;
	uintptr_t distance =
		(uintptr_t)saved[REG_RCX] - (uintptr_t)saved[REG_RIP];
	return distance == 0 || distance == SYSCALL_SIZE ||
	       (saved[REG_EFL] & RESUME_FLAG) != 0;
}
