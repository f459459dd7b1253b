/* x86-64, for arch.h. Signal-safe. */
#pragma once

#define ARCH_READS_STACKS true

/** Takes a signature off a return address. */
#define ARCH_RETURN_MASK UINTPTR_MAX
/** For unwind instructions of the processor's own that change nothing. */
#define ARCH_SKIPS_CFI(operation) false

enum {
	ARCH_ADDRESS_BITS = 47,
	/** Of a direct call, and of the jump in a trace's guard. */
	ARCH_CALL_SIZE = 5,
	ARCH_GUARD_SIZE = 6,
	/** What a prologue may save between its locals and frame pointer. */
	ARCH_PUSHED_BYTES = 48,
	ARCH_SWITCH_BYTES = 56,
	/** From sp to the context, when a signal handler has returned. */
	ARCH_SIGNAL_CONTEXT = 0,
	ARCH_ELF_MACHINE = EM_X86_64,
	ARCH_JUMP_SLOT = R_X86_64_JUMP_SLOT,
	ARCH_GLOBAL_SLOT = R_X86_64_GLOB_DAT,
};

/* The interpreter keeps its frame's base in rdx, and its own pc in rbx. */
enum {
	REGISTER_VM_BASE = 1,
	REGISTER_VM_PC = 3,
	REGISTER_FP = 6,
	REGISTER_SP = 7,
	REGISTER_PC = 16,
	REGISTER_COUNT,
	/** Where DWARF has the return address: a link register, or else pc. */
	REGISTER_RETURN = REGISTER_PC,
};

#define ARCH_KEPT_REGISTERS REGISTER_FP, REGISTER_VM_PC

#define ARCH_READ_REGISTERS(value)                                             \
	__asm__ volatile(                                                      \
		"movq %%rbp, %0\n"                                             \
		"movq %%rbx, %1\n"                                             \
		"movq %%rsp, %2\n"                                             \
		"leaq 0(%%rip), %3"                                            \
		: "=m"((value)[REGISTER_FP]), "=m"((value)[REGISTER_VM_PC]),   \
		  "=m"((value)[REGISTER_SP]), "=a"((value)[REGISTER_PC]))

/*
 * Lists the instruction and its successor in a section. After a fault,
 * arch_recover() goes on at the successor, with the registers as they were.
 */
#define ARCH_RECOVERABLE(instruction)                                          \
	"1: " instruction "\n"                                                 \
	"2: .pushsection peek_sites, \"a\"\n"                                  \
	"   .balign 4\n"                                                       \
	"   .long 1b - ., 2b - .\n"                                            \
	"   .popsection"

#define ARCH_LOAD_8 "movzbl (%1), %k0"
#define ARCH_LOAD_16 "movzwl (%1), %k0"
#define ARCH_LOAD_32 "movl (%1), %k0"
#define ARCH_LOAD_64 "movq (%1), %0"

/** Leaves `value` as it is if the load faults. */
#define ARCH_LOAD(bits, address, value)                                        \
	__asm__ volatile(ARCH_RECOVERABLE(ARCH_LOAD_##bits)                    \
			 : "+r"(value)                                         \
			 : "r"(address))
