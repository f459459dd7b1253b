/* Finds traces, and the frames that are inlined in them. Signal-safe. */
#include "vm/trace.h"

#include "base/util.h"
#include "vm/snapshot.h"

bool
trace_contains(const struct vm *vm, uint32_t number, uintptr_t address)
{
	uintptr_t trace = trace_by_number(vm, number);
	return trace != 0 && address - VM_GET(64, vm, trace, trace.code) <
				     VM_GET(32, vm, trace, trace.code_size);
}

uint32_t
trace_find(const struct vm *vm, struct trace_memo *memo, uintptr_t address)
{
	uint16_t *remembered =
		&memo->numbers[hash_mix(0, address) % TRACE_MEMO_SIZE];
	if (trace_contains(vm, *remembered, address))
		return *remembered;
	for (uint32_t number = 1, end = trace_capacity(vm); number < end;
	     number++) {
		if (trace_contains(vm, number, address)) {
			*remembered = number;
			return number;
		}
	}
	return 0;
}

/** Describes the function at `pc`, whose closure the trace may not know. */
static bool
inlined_frame(const struct vm *vm, uintptr_t function, uintptr_t pc,
	      struct lua_frame *frame)
{
	if (!frame_from_function(vm, function, frame))
		*frame = (struct lua_frame){.proto = pc != 0 ? proto_at(vm, pc)
							     : 0};
	if (frame->proto != 0 && proto_contains(vm, frame->proto, pc))
		frame->pc = pc;
	return frame->function != 0 || frame->proto != 0;
}

/** Appends the inlined frames, and describes the one that they rest on. */
static bool
append_inlined(const struct vm *vm, struct snapshot *snapshot,
	       struct frame_list *list, struct lua_frame *first)
{
	uintptr_t pc = snapshot->pc;
	while (snapshot->base > 0) {
		uintptr_t function = snapshot_function(vm, snapshot), link,
			  caller_pc;
		if (list->count == list->capacity ||
		    !snapshot_leave_frame(vm, snapshot, &link, &caller_pc))
			return false;
		if ((link & LINK_TYPE_MASK) == LINK_VARARG)
			continue;
		struct lua_frame *frame = &list->items[list->count];
		if (inlined_frame(vm, function, pc, frame)) {
			frame->is_called_by_lua = link_is_pc(link);
			list->count++;
		}
		pc = caller_pc;
	}
	return inlined_frame(vm, snapshot_function(vm, snapshot), pc, first);
}

/**
 * Whether the code from `start` up to `end` stores a new base. A trace does so
 * when it returns below its first frame, and at its end. Its snapshot then no
 * longer fits, and the frames in memory tell all.
 */
static bool
has_moved_base(const struct vm *vm, uintptr_t start, uintptr_t end)
{
	enum { STORE = 0x89, OPERAND_SIZE = 4, SCAN_MAX = 2048 };
	/* With GC64 it is relative to r14; without, absolute, a byte later. */
	bool is_gc64 = vm->layout.shape.is_gc64;
	uint32_t operand =
		vm->layout.jit_base +
		(is_gc64 ? -(uintptr_t)vm->layout.dispatch : vm->global);
	size_t opcode_size = is_gc64 ? 2 : 3;
	for (uintptr_t at = MAX(start + opcode_size, end - SCAN_MAX);
	     at + OPERAND_SIZE <= end; at++) {
		if (peek32(vm->mode, at) == operand &&
		    peek8(vm->mode, at - opcode_size) == STORE)
			return true;
	}
	return false;
}

/** A snapshot that only repeats the frame in memory can do no harm. */
static bool
is_outdated(const struct vm *vm, const struct snapshot *snapshot,
	    uintptr_t address)
{
	return (snapshot->base > 0 ||
		snapshot_replaces_function(vm, snapshot)) &&
	       has_moved_base(vm, snapshot->code, address);
}

bool
trace_walk(const struct vm *vm, uintptr_t coroutine, uint32_t number,
	   uintptr_t address, struct frame_list *list)
{
	uint32_t start = list->count;
	struct snapshot snapshot;
	struct lua_frame first = {0};
	uintptr_t trace = trace_by_number(vm, number);
	if (trace == 0 || !snapshot_at(vm, trace, address, &snapshot) ||
	    is_outdated(vm, &snapshot, address) ||
	    !append_inlined(vm, &snapshot, list, &first)) {
		list->count = start;
		first = (struct lua_frame){0};
	}
	uint32_t inlined = list->count - start;
	if (!frames_walk(vm, coroutine, trace_base(vm), first.pc, list) ||
	    list->count == start + inlined) {
		list->count = start;
		return false;
	}
	struct lua_frame *frames = &list->items[start],
			 *rest = &frames[inlined];
	rest->base = 0;
	if (first.proto != rest->proto &&
	    (first.function != 0 || first.proto != 0)) {
		if (!snapshot_replaces_function(vm, &snapshot)) {
			/* The trace has moved its base: go by memory alone. */
			list->count = start;
			return frames_walk(vm, coroutine, trace_base(vm), 0,
					   list);
		}
		first.c_frame = rest->c_frame;
		*rest = first;
	}
	for (uint32_t i = 0; i < inlined; i++)
		frames[i].c_frame = rest->c_frame;
	return true;
}
