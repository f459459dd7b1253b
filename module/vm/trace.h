/*
 * Reads compiled traces. Signal-safe. Calls inlined in a trace are not on the
 * Lua stack; the snapshots around a machine address hold them.
 */
#pragma once

#include "base/util.h"
#include "vm/snapshot.h"
#include "vm/trace_path.h"

enum { TRACE_MEMO_SIZE = 256 };

/** Remembers which trace an address was in. All zeroes is empty. */
struct trace_memo {
	uint16_t numbers[TRACE_MEMO_SIZE];
};

/** Every trace has a lower number. */
static inline uint32_t
trace_capacity(const struct vm *vm)
{
	/* After the array's address come the next free number and its size. */
	if (vm->layout.traces == 0)
		return 0;
	return MIN(peek32(vm->mode, vm->global + vm->layout.traces + 12),
		   UINT16_MAX + 1U);
}

/** 0 if there is no such trace. */
static inline uintptr_t
trace_by_number(const struct vm *vm, uint32_t number)
{
	if (number >= trace_capacity(vm))
		return 0;
	uintptr_t traces = peek64(vm->mode, vm->global + vm->layout.traces);
	uintptr_t trace = vm_reference(
		vm, traces + (size_t)number * vm->layout.shape.reference);
	return vm_is(vm, trace, VM_TRACE_OBJECT) ? trace : 0;
}

bool
trace_contains(const struct vm *vm, uint32_t number, uintptr_t address);

/**
 * Searches for the trace whose code holds `address`, or returns 0. The VM's
 * state names none in the collector, nor at the head of a trace.
 */
uint32_t
trace_find(const struct vm *vm, struct trace_memo *memo, uintptr_t address);

/** The base of the frame in which the running trace began; 0 off a trace. */
static inline uintptr_t
trace_base(const struct vm *vm)
{
	return vm->layout.jit_base != 0
		       ? vm_reference(vm, vm->global + vm->layout.jit_base)
		       : 0;
}

/**
 * Like frames_walk(), for a coroutine that is in the code of a trace. With a
 * number of 0 it gives only the frames that are in memory.
 */
bool
trace_walk(const struct vm *vm, uintptr_t coroutine, uint32_t number,
	   const struct registers *registers, struct trace_paths *paths,
	   struct frame_list *list);
