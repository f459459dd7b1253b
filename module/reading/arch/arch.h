/*
 * What differs between processors. Signal-safe. To add one, write a header like
 * x86_64.h, choose it below, and implement this file, unwind/machine_code.h and
 * vm/interpreter.h in a directory that is named as by `uname -m`. The generic
 * one reads no stacks.
 */
#pragma once

#include <elf.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#if defined(__x86_64__)
#include "reading/arch/x86_64.h"
#else
#include "reading/arch/generic.h"
#endif

#define ARCH_READABLE "x86-64"

/** What the unwinder restores in a caller, besides pc and sp. */
static const uint8_t kept_registers[] = {ARCH_KEPT_REGISTERS};
enum { KEPT_REGISTER_COUNT = sizeof(kept_registers) };

struct registers {
	/** By DWARF's numbers. Zero stands for a value that is not known. */
	uintptr_t value[REGISTER_COUNT];
	/** The pc follows a call, so the frame is at the instruction before. */
	bool is_caller;
};

/** An address inside the instruction at which the frame stands. */
static inline uintptr_t
registers_pc(const struct registers *registers)
{
	return registers->value[REGISTER_PC] - registers->is_caller;
}

/** Returns to the caller. Only the kept registers stay known. */
static inline void
registers_return(struct registers *registers, uintptr_t pc, uintptr_t sp)
{
	if (!registers->is_caller) {
		struct registers caller = {.is_caller = true};
		for (int i = 0; i < KEPT_REGISTER_COUNT; i++)
			caller.value[kept_registers[i]] =
				registers->value[kept_registers[i]];
		*registers = caller;
	}
	registers->value[REGISTER_PC] = pc & ARCH_RETURN_MASK;
	registers->value[REGISTER_SP] = sp;
}

/** The registers at this place in the calling function. */
__attribute__((always_inline)) static inline void
registers_here(struct registers *registers)
{
	*registers = (struct registers){0};
	ARCH_READ_REGISTERS(registers->value);
}

void
registers_from_context(struct registers *registers, const mcontext_t *context);

/**
 * Those of a fiber that libcoro has switched out. `saved` is a copy of the
 * ARCH_SWITCH_BYTES at its stack pointer.
 */
void
registers_from_switch(struct registers *registers, const uintptr_t *saved,
		      uintptr_t sp);

/** Copies by loads that may fault. False if one has. */
bool
arch_copy(void *to, uintptr_t address, size_t size);

/** From a SIGSEGV or SIGBUS handler: resumes after such a load, if it was. */
bool
arch_recover(ucontext_t *context);

/** Whether the system call of this number is a kind of poll() or epoll. */
bool
arch_call_polls(long call);

/** Whether a signal has come on the way back from a system call or a fault. */
bool
arch_leaves_kernel(const mcontext_t *context);

/**
 * Reads the registers of a thread that ptrace has stopped; not signal-safe.
 * True if the stop has woken it in a system call, which it will then start
 * again.
 */
bool
arch_read_traced(pid_t thread, struct registers *registers);
