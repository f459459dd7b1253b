/*
 * Kinds of work that can be told both in bytecode and in machine code. A trace
 * keeps no map from one to the other, but it keeps their order. Signal-safe.
 */
#pragma once

#include "reading/vm/frames.h"

/** The first ones are calls of the VM's helpers, in the layout's order. */
enum work {
	WORK_NEW_TABLE,
	WORK_COPY_TABLE,
	WORK_NEW_KEY,
	WORK_NEW_STRING,
	WORK_NEW_CDATA,
	WORK_COLLECT,
	/* Of floating-point numbers. */
	WORK_ADD,
	WORK_MULTIPLY,
	WORK_DIVIDE,
	WORK_ROOT,
	/* The rest is not counted in machine code. */
	WORK_OTHER_HELPER,
	WORK_FOREIGN_CALL,
	WORK_OTHER,
	WORK_COUNTED = WORK_OTHER_HELPER,
};

_Static_assert(WORK_COLLECT + 1 == VM_HELPER_COUNT, "one for each helper");

/** A bit for each kind that some bytecode may do. */
typedef uint16_t work_set;
#define WORK_BIT(work) ((work_set)(1U << (work)))
#define WORK_ANY ((work_set)~0U)

/** Empty for one that seldom leaves machine code. Not for calls. */
work_set
work_of_instruction(struct instruction instruction);

work_set
work_of_builtin(unsigned id);

/** What the machine code between two snapshots does. */
struct work_tally {
	/** In all of it, and up to an address, that instruction included. */
	uint16_t total[WORK_COUNTED], passed[WORK_COUNTED];
	/** At the address. */
	enum work current;
};

/** With `is_call`, the address lies in a call that is under way. */
struct work_tally
work_tally(const struct vm *vm, uintptr_t start, uintptr_t end,
	   uintptr_t address, bool is_call);

/** Whether a call from a trace may be one of a helper, by its distance. */
static inline bool
work_is_helper(const struct vm *vm, uintptr_t target)
{
	const uintptr_t reach = 2 << 20;
	return target - vm->layout.code_start + reach < 2 * reach;
}
