/* Finds traces, and the frames that are inlined in them. Signal-safe. */
#include "reading/vm/trace.h"

#include "reading/unwind/machine_code.h"
#include "reading/vm/interpreter.h"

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

/**
 * A trace stores a new base when it returns below its first frame, and at its
 * end. Its snapshot then no longer fits, and the frames in memory tell all. One
 * that only repeats the frame in memory can do no harm.
 */
static bool
is_outdated(const struct vm *vm, const struct snapshot *snapshot,
	    uintptr_t address)
{
	return (snapshot->base > 0 ||
		snapshot_replaces_function(vm, snapshot)) &&
	       trace_code_stores_base(vm, snapshot->code, address);
}

/** The free end of `list` serves as scratch space. */
static struct trace_place
add_snapshot(const struct vm *vm, const struct snapshot *snapshot,
	     struct call_tree *tree, const struct frame_list *list)
{
	struct frame_list frames = {list->items + list->count, 0,
				    list->capacity - list->count};
	if (!snapshot_frames(vm, *snapshot, &frames))
		return (struct trace_place){NO_CALL, 0};
	return call_tree_add_stack(tree, frames.items, frames.count);
}

/** The frame in memory has the closure and the variables that name callees. */
static void
complete_first_frame(const struct vm *vm, struct lua_frame *first)
{
	struct lua_frame in_memory;
	if (frame_read(vm, trace_base(vm), &in_memory) &&
	    in_memory.proto == first->proto &&
	    (first->function == 0 || first->function == in_memory.function)) {
		first->function = in_memory.function;
		first->base = in_memory.base;
	}
}

/** Whether the address is in the test with which a snapshot's code begins. */
static bool
is_in_test(const struct vm *vm, const struct snapshot *snapshot,
	   uintptr_t address)
{
	enum { TEST_SIZE_MAX = 24 };
	if (vm_instruction_before(vm, snapshot->pc).op > OP_LAST_TEST)
		return false;
	for (uintptr_t at = snapshot->code; at < snapshot->code + TEST_SIZE_MAX;
	     at++) {
		if (code_guard_target(vm->mode, at) != 0)
			return address <= at + ARCH_GUARD_SIZE;
	}
	return false;
}

/**
 * Code between two snapshots may belong to any call that ends or begins there.
 * Unless the bytecode tells which, only their common caller is certain.
 */
static struct trace_place
find_place(const struct vm *vm, uintptr_t trace,
	   const struct registers *registers, const struct snapshot *before,
	   struct trace_paths *paths, const struct frame_list *list)
{
	uintptr_t address = registers_pc(registers);
	struct call_tree *tree = &paths->tree;
	tree->count = 0;
	struct trace_place from = add_snapshot(vm, before, tree, list);
	struct snapshot after;
	if (from.call == NO_CALL || is_in_test(vm, before, address) ||
	    !snapshot_after(vm, trace, address, before, &after))
		return from;
	/* The first call is the outermost of `before`. */
	struct lua_frame *first = &tree->calls[0].frame;
	complete_first_frame(vm, first);
	struct trace_place to = add_snapshot(vm, &after, tree, list),
			   place = {NO_CALL, 0};
	struct work_tally tally = work_tally(vm, before->code, after.code,
					     address, registers->is_caller);
	/* The collector's step serves all the allocations of a trace. */
	if (to.call != NO_CALL && tally.current != WORK_COLLECT)
		place = trace_paths_search(vm, trace, paths, from, to, &tally);
	if (place.call == NO_CALL)
		place = call_tree_common(tree, from, to);
	return place.call != NO_CALL ? place
				     : (struct trace_place){0, first->pc};
}

/** Appends the inlined frames, and describes the one that they rest on. */
static int
append_inlined(const struct call_tree *tree, struct trace_place place,
	       struct frame_list *list, struct lua_frame *first)
{
	for (;;) {
		const struct inlined_call *call = &tree->calls[place.call];
		*first = call->frame;
		first->pc = place.pc;
		first->base = 0;
		if (call->caller.call == NO_CALL ||
		    list->count == list->capacity)
			return place.call;
		list->items[list->count++] = *first;
		place = call->caller;
	}
}

bool
trace_walk(const struct vm *vm, uintptr_t coroutine, uint32_t number,
	   const struct registers *registers, struct trace_paths *paths,
	   struct frame_list *list)
{
	uintptr_t address = registers_pc(registers);
	uint32_t start = list->count;
	struct snapshot snapshot;
	struct trace_place place = {NO_CALL, 0};
	uintptr_t trace = trace_by_number(vm, number);
	if (trace != 0 && snapshot_at(vm, trace, address, &snapshot) &&
	    !is_outdated(vm, &snapshot, address))
		place = find_place(vm, trace, registers, &snapshot, paths,
				   list);
	struct lua_frame first = {0};
	bool is_replaced =
		place.call != NO_CALL &&
		(append_inlined(&paths->tree, place, list, &first) != 0 ||
		 snapshot_replaces_function(vm, &snapshot));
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
		if (!is_replaced) {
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
