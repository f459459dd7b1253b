/*
 * Reads the place of the x86-64 interpreter from its registers. Signal-safe.
 * It keeps a frame's base in rdx and its pc in rbx, but both are in flux for a
 * few instructions of every call and return.
 */
#pragma once

#include "vm/frames.h"

struct interpreter_registers {
	uintptr_t rip, rdx, rbp, rbx;
	/** It has called C code; rdx is lost, and rbp and rbx may be 0. */
	bool is_caller;
};

/** Like frames_walk(), for the coroutine that the interpreter is running. */
bool
interpreter_walk(const struct vm *vm, uintptr_t coroutine,
		 const struct interpreter_registers *registers,
		 struct frame_list *list);

/**
 * For an interrupted interpreter that is pushing or popping its C frame, or is
 * in a routine that has none: where its return address is. Otherwise 0.
 */
uintptr_t
interpreter_return_slot(const struct vm *vm, uintptr_t rip, uintptr_t sp);

/** Likewise for the generated stub through which C enters an FFI callback. */
uintptr_t
interpreter_callback_return_slot(const struct vm *vm, uintptr_t rip,
				 uintptr_t sp);

/** Whether the code may run below a trace's frame instead of its own. */
static inline bool
interpreter_is_trace_glue(const struct vm *vm, uintptr_t rip)
{
	return rip >= vm->layout.trace_glue_start &&
	       rip < vm->layout.callback_start;
}

/** Whether a built-in is in assembly, rather than a C function. */
bool
interpreter_runs_builtin(const struct vm *vm, uintptr_t function);
