/*
 * Reads the rule for leaving a frame from the unwind tables that the compiler
 * and linker put in every object (.eh_frame and its sorted index). Signal-safe.
 */
#pragma once

#include "reading/signal/peek.h"

/** How to find the caller's stack pointer, DWARF's frame address. */
enum cfi_kind {
	CFI_NO_RULE,
	/** base + offset */
	CFI_OFFSET,
	/** *(base + offset) + addend, in code that realigns the stack */
	CFI_INDIRECT,
	/** The kernel's frame under a signal handler. */
	CFI_SIGNAL,
	/** There is no caller. */
	CFI_OUTERMOST,
};

enum cfi_place {
	CFI_UNCHANGED,
	CFI_LOST,
	CFI_AT_FRAME_ADDRESS,
	CFI_AT_FP,
	CFI_IN_REGISTER,
};

/** Where a value of the caller is: at an offset, or in that register. */
struct cfi_saved {
	int16_t operand;
	uint8_t place;
};

struct cfi_rule {
	uint8_t kind;
	uint8_t base;
	uint8_t addend;
	int32_t offset;
	struct cfi_saved pc, kept[KEPT_REGISTER_COUNT];
};

struct cfi_function {
	uintptr_t start, end;
};

/**
 * Finds the rule at `pc` and the function around it. Without an entry the
 * function is zeroed; for that or for a rule beyond us, the kind is
 * CFI_NO_RULE.
 */
void
cfi_find(enum peek_mode mode, uintptr_t frame_index, uintptr_t pc,
	 struct cfi_rule *rule, struct cfi_function *function);
