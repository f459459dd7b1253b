/* Any other 64-bit processor, for arch.h. No register is ever known. */
#pragma once

#define ARCH_READS_STACKS false

enum {
	ARCH_ADDRESS_BITS = 56,
	ARCH_SWITCH_BYTES = 8,
	ARCH_ELF_MACHINE = EM_NONE,
	ARCH_JUMP_SLOT = 0,
	ARCH_GLOBAL_SLOT = 0,
};

enum {
	REGISTER_VM_BASE,
	REGISTER_VM_PC,
	REGISTER_FP,
	REGISTER_SP,
	REGISTER_PC,
	REGISTER_COUNT,
};

#define ARCH_READ_REGISTERS(value) ((void)(value))
#define ARCH_LOAD(bits, address, value) ((value) = 0)
