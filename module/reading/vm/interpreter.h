/*
 * Reads the interpreter's place from its registers, and steps over its native
 * frames. Signal-safe; implemented in arch/.
 */
#pragma once

#include "reading/vm/frames.h"

/** Adds the C frame and the parts of the code, once `dispatch` is known. */
void
interpreter_probe(struct vm *vm);

/** Like frames_walk(), for the coroutine that the interpreter is running. */
bool
interpreter_walk(const struct vm *vm, uintptr_t coroutine,
		 const struct registers *registers, struct frame_list *list);

/** The global state of the VM that a thread is in or has been in, or 0. */
uintptr_t
interpreter_find_vm(const struct vm *vm, const struct registers *registers);

/** Whether a trace's code in this range stores a new base in the VM. */
bool
trace_code_stores_base(const struct vm *vm, uintptr_t start, uintptr_t end);

/* These three move the registers to the caller. */

void
interpreter_leave_c_frame(const struct vm *vm, uintptr_t c_frame,
			  struct registers *registers);

/**
 * For an interrupted interpreter that is pushing or popping its C frame, or is
 * in a routine that has none. Otherwise false.
 */
bool
interpreter_leave_routine(const struct vm *vm, struct registers *registers);

/** Likewise for the generated stub through which C enters an FFI callback. */
bool
interpreter_leave_callback_stub(const struct vm *vm,
				struct registers *registers);

/** Whether the code may run below a trace's frame instead of its own. */
static inline bool
interpreter_is_trace_glue(const struct vm *vm, uintptr_t pc)
{
	return pc >= vm->layout.trace_glue_start &&
	       pc < vm->layout.callback_start;
}

/** Whether a built-in is in assembly, rather than a C function. */
static inline bool
interpreter_runs_builtin(const struct vm *vm, uintptr_t function)
{
	return peek8(vm->mode, VM_REF(vm, function, function.code)) >=
	       vm->layout.opcode_function + OP_LUA_HEADER_COUNT +
		       OP_C_HEADER_COUNT;
}
