/*
 * Reads compiled traces. Signal-safe. Calls inlined in a trace are not on the
 * Lua stack; the snapshots around a machine address hold them.
 */
#pragma once

#include "reading/vm/snapshot.h"
#include "reading/vm/trace_array.h"
#include "reading/vm/trace_path.h"

enum { TRACE_MEMO_SIZE = 256 };

/** Remembers which trace an address was in. All zeroes is empty. */
struct trace_memo {
	uint16_t numbers[TRACE_MEMO_SIZE];
};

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
