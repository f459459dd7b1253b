/* Any other 64-bit processor, for arch.h. No register is ever known. */
#pragma once

#define ARCH_READS_STACKS false
#define ARCH_RETURN_MASK UINTPTR_MAX
#define ARCH_SKIPS_CFI(operation) false

enum {
	ARCH_ADDRESS_BITS = 56,
	ARCH_CALL_SIZE = 0,
	ARCH_GUARD_SIZE = 0,
	ARCH_PUSHED_BYTES = 0,
	ARCH_SWITCH_BYTES = 8,
	ARCH_SIGNAL_CONTEXT = 0,
	ARCH_ELF_MACHINE = EM_NONE,
	ARCH_JUMP_SLOT = 0,
	ARCH_GLOBAL_SLOT = 0,
};

enum { REGISTER_FP, REGISTER_SP, REGISTER_RETURN, REGISTER_PC, REGISTER_COUNT };

#define ARCH_KEPT_REGISTERS REGISTER_FP
#define ARCH_READ_REGISTERS(value) ((void)(value))
#define ARCH_LOAD(bits, address, value) ((value) = 0)
