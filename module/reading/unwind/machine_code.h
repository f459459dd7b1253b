/*
 * Recognizes instructions, at addresses where none need begin. Signal-safe;
 * implemented in arch/.
 */
#pragma once

#include "reading/signal/peek.h"

/** Whether a call ends at `address`. */
bool
code_follows_call(enum peek_mode mode, uintptr_t address);

/** The room that a prologue makes below its saved frame pointer, or 0. */
uint32_t
code_local_bytes(enum peek_mode mode, uintptr_t function);

/** Where the guard of a trace at `address` jumps, or 0 if it is none. */
uintptr_t
code_guard_target(enum peek_mode mode, uintptr_t address);

/** The number of the trace exit whose stub is at `address`, or -1. */
int
code_exit_number(enum peek_mode mode, uintptr_t address);

/** A direct call, or arithmetic on floating-point numbers. */
struct code_operation {
	enum {
		CODE_CALL,
		CODE_ADD,
		CODE_MULTIPLY,
		CODE_DIVIDE,
		CODE_ROOT
	} kind;
	uintptr_t start, end, target;
};

/**
 * Finds the first that starts in a range. It does not know where instructions
 * begin, so on rare occasions it takes an operand for one.
 */
bool
code_next_operation(enum peek_mode mode, uintptr_t start, uintptr_t end,
		    struct code_operation *operation);

/** The slot through which a PLT stub, linked at `address`, jumps; or 0. */
uint32_t
code_plt_slot(const char *stub, size_t size, uint64_t address);

/** Where a direct call or jump at `address` goes, or 0 if it is none. */
uintptr_t
code_branch_target(enum peek_mode mode, uintptr_t address);

/**
 * Where a function goes that only tests its arguments for zero and jumps away;
 * or 0 if it does more.
 */
uintptr_t
code_tail_callee(enum peek_mode mode, uintptr_t start, uintptr_t end,
		 const bool is_nonzero[4]);
