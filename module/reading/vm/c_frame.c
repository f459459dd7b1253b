/* Finds the interpreter's frames on the native stack. Signal-safe. */
#include "reading/vm/c_frame.h"

enum {
	ALIGNMENT = 16,
	PAGE = 4096,
	STACK_SIZE_MAX = 64 << 20,
	/* A trace's spills and the registers that its exit saves. */
	TRACE_FRAME_MAX = 4096,
};

/**
 * The first C frame of the coroutine less than `reach` above `address`, or 0.
 * The chain need not ascend: Tarantool's fibers borrow the main coroutine.
 */
static uintptr_t
chain_search(const struct vm *vm, uintptr_t coroutine, uintptr_t address,
	     size_t reach)
{
	if (!vm_has_coroutine(vm, coroutine))
		return 0;
	uintptr_t c_frame = c_frame_innermost(vm, coroutine);
	for (int i = 0; c_frame != 0 && i < C_FRAME_CHAIN_MAX; i++) {
		if (c_frame - address < reach)
			return c_frame;
		c_frame = c_frame_previous(vm, c_frame);
	}
	return 0;
}

uintptr_t
c_frame_coroutine(const struct vm *vm, uintptr_t address)
{
	uintptr_t coroutine = VM_REF(vm, address, c_frame.coroutine);
	return chain_search(vm, coroutine, address, 1) != 0 ? coroutine : 0;
}

uintptr_t
c_frame_near(const struct vm *vm, uintptr_t sp, size_t reach)
{
	uintptr_t current =
		vm_reference(vm, vm->global + vm->layout.current_coroutine);
	return chain_search(vm, current, sp, reach);
}

/** Looks only at the stack, since following a wrong pointer takes a fault. */
static bool
looks_like_c_frame(const struct vm *vm, uintptr_t address)
{
	uintptr_t previous = c_frame_previous(vm, address);
	int32_t results = (int32_t)VM_GET(32, vm, address, c_frame.results);
	return (previous == 0 || previous - address < STACK_SIZE_MAX) &&
	       results > -STACK_SIZE_MAX && results <= UINT16_MAX &&
	       peek_is_plausible(
		       VM_GET(64, vm, address, c_frame.return_address));
}

static uintptr_t
scan(const struct vm *vm, uintptr_t sp, size_t reach)
{
	uintptr_t first = (sp + ALIGNMENT - 1) & ~(uintptr_t)(ALIGNMENT - 1);
	for (uintptr_t at = first; at < first + reach; at += ALIGNMENT) {
		/* A guard page parts one fiber's stack from the next. */
		char byte;
		if ((at == first || at % PAGE == 0) &&
		    !peek_bytes(vm->mode, &byte, at, 1))
			break;
		if (looks_like_c_frame(vm, at) &&
		    c_frame_coroutine(vm, at) != 0)
			return at;
	}
	return 0;
}

uintptr_t
c_frame_scan(const struct vm *vm, uintptr_t sp)
{
	return scan(vm, sp, C_FRAME_SCAN_BYTES);
}

uintptr_t
c_frame_of_trace(const struct vm *vm, uintptr_t sp)
{
	uintptr_t c_frame = c_frame_near(vm, sp, TRACE_FRAME_MAX);
	/*
	 * In newer VMs, finalizers and the compiler's events run in a coroutine
	 * of the VM's own, which is then the current one.
	 */
	return c_frame != 0 ? c_frame : scan(vm, sp, TRACE_FRAME_MAX);
}
