/* The parts of a trace's IR that all builds have in common. Signal-safe. */
#pragma once

#include "reading/vm/layout.h"

enum {
	/* Constants lie below the first instruction, which notes the parent. */
	IR_FIRST = 0x8000,
	IR_SIZE = 8,
	IR_EQUAL = 8,
	IR_LAST_COMPARISON = 9,
	IR_TYPE_MASK = 0x1f,
	IR_TYPE_NUMBER = 14,
};

struct ir {
	uint16_t left, right;
	/** That of an object is its enum vm_type. */
	uint8_t type;
	uint8_t op;
};

static inline struct ir
ir_at(const struct vm *vm, uintptr_t ir, size_t index)
{
	uint64_t word = peek64(vm->mode, ir + index * IR_SIZE);
	return (struct ir){word, word >> 16, (word >> 32) & IR_TYPE_MASK,
			   word >> 40};
}

/** The address in a constant, or 0 if `index` is that of an instruction. */
static inline uintptr_t
ir_object(const struct vm *vm, uintptr_t ir, size_t index)
{
	if (index == 0 || index >= IR_FIRST)
		return 0;
	/* A 64-bit constant follows its instruction. */
	return vm_reference(vm,
			    ir + (index + vm->layout.shape.is_gc64) * IR_SIZE);
}
