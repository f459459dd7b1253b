/* The VM's traces, by number. Signal-safe. */
#pragma once

#include "base/util.h"
#include "reading/vm/layout.h"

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
