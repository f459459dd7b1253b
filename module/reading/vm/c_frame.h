/*
 * Finds the interpreter's frames on the native stack. Signal-safe. They, and
 * not the VM's note of its current coroutine, say what is really running: that
 * note is stale after a switch of fibers and outside the VM.
 */
#pragma once

#include "reading/vm/layout.h"

enum {
	C_FRAME_CHAIN_MAX = 1 << 15,
	C_FRAME_FLAGS = 3,
	C_FRAME_SCAN_BYTES = 64 << 10
};

static inline uintptr_t
c_frame_innermost(const struct vm *vm, uintptr_t coroutine)
{
	return VM_GET(64, vm, coroutine, coroutine.c_frame) &
	       ~(uintptr_t)C_FRAME_FLAGS;
}

static inline uintptr_t
c_frame_previous(const struct vm *vm, uintptr_t c_frame)
{
	return VM_GET(64, vm, c_frame, c_frame.previous) &
	       ~(uintptr_t)C_FRAME_FLAGS;
}

/** The coroutine of our VM whose chain has a C frame at `address`, or 0. */
uintptr_t
c_frame_coroutine(const struct vm *vm, uintptr_t address);

/** The current coroutine's C frame less than `reach` above `sp`, or 0. */
uintptr_t
c_frame_near(const struct vm *vm, uintptr_t sp, size_t reach);

/**
 * Searches the stack above `sp` for a C frame, as far as it is readable and no
 * further than a bound. This needs no unwind rules. Returns 0 if there is none.
 */
uintptr_t
c_frame_scan(const struct vm *vm, uintptr_t sp);

/** The C frame under which a trace, or its exit, runs at `sp`; or 0. */
uintptr_t
c_frame_of_trace(const struct vm *vm, uintptr_t sp);
