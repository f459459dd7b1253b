/* Finds traces, and the frames that are inlined in them. Signal-safe. */
#include "vm/trace.h"

#include "unwind/machine_code.h"

enum {
	/*
	 * In a snapshot; the second pair is for VMs that keep no code offset.
	 */
	SNAPSHOT_IR = 4,
	SNAPSHOT_CODE = 6,
	SNAPSHOT_ENTRY_COUNT = 10,
	OLD_SNAPSHOT_ENTRY_COUNT = 8,
	ENTRY_SIZE = 4,
	ENTRY_IS_FRAME = 1 << 16,
	/* Constants lie below the first instruction, which notes the parent. */
	IR_FIRST = 0x8000,
	IR_SIZE = 8,
	IR_PARENT_EXIT = 2,
	IR_OPCODE = 5,
	IR_LAST_COMPARISON = 9,
	GUARD_SCAN_MAX = 2048,

	SIDE_TRACES_MAX = 256,
	BRANCH_SCAN_MAX = 128,
};

/* Both searches move `offset` back to where the snapshot's code begins. */

static uint32_t
index_by_code_offset(const struct vm *vm, uintptr_t trace, uintptr_t *offset)
{
	uintptr_t snapshots = VM_GET(64, vm, trace, trace.snapshots);
	uint32_t low = 0, high = VM_GET(16, vm, trace, trace.snapshot_count);
	uintptr_t start = 0;
	while (high - low > 1) {
		uint32_t middle = (low + high) / 2;
		uint16_t begins = peek16(
			vm->mode, snapshots + (size_t)middle * SNAPSHOT_SIZE +
					  SNAPSHOT_CODE);
		if (begins <= *offset) {
			low = middle;
			start = begins;
		} else {
			high = middle;
		}
	}
	*offset = start;
	return low;
}

/** The exit that a jump to `target` takes, or -1. */
static int
exit_at(const struct vm *vm, uintptr_t trace, uintptr_t target)
{
	int number = code_exit_number(vm->mode, target);
	if (number >= 0)
		return number;
	/* A hot exit is patched to go to a side trace. */
	uint32_t root = VM_GET(16, vm, trace, trace.root);
	uintptr_t side = root != 0 ? trace_by_number(vm, root) : trace;
	for (int i = 0; side != 0 && i < SIDE_TRACES_MAX; i++) {
		side = trace_by_number(vm,
				       VM_GET(16, vm, side, trace.next_side));
		if (side != 0 && VM_GET(64, vm, side, trace.code) == target)
			return peek16(vm->mode,
				      VM_GET(64, vm, side, trace.ir) +
					      (size_t)IR_FIRST * IR_SIZE +
					      IR_PARENT_EXIT);
	}
	return -1;
}

/** Without code offsets, the last guard passed tells the snapshot. */
static uint32_t
index_by_guard(const struct vm *vm, uintptr_t trace, uintptr_t *offset)
{
	uintptr_t code = VM_GET(64, vm, trace, trace.code);
	int count = VM_GET(16, vm, trace, trace.snapshot_count);
	for (size_t back = 0; back <= *offset && back < GUARD_SCAN_MAX;
	     back++) {
		uintptr_t target =
			code_guard_target(vm->mode, code + *offset - back);
		int exit = target != 0 ? exit_at(vm, trace, target) : -1;
		if (exit >= 0 && exit < count) {
			*offset -= back;
			return exit;
		}
	}
	*offset = 0;
	return 0;
}

/**
 * The snapshot of a test resumes on the branch that the trace does not take.
 * Gives the pc of the test instead, so that time is not charged to that branch.
 */
static uintptr_t
pc_of_test(const struct vm *vm, uintptr_t resume)
{
	uint8_t before = vm_instruction_before(vm, resume).op;
	if (before >= OP_FIRST_LOOP_END && before <= OP_LAST_LOOP_END)
		return resume;
	uintptr_t pc = resume;
	for (int i = 0; i < BRANCH_SCAN_MAX; i++, pc -= VM_INSTRUCTION) {
		struct instruction jump = vm_instruction_before(vm, pc);
		if (jump.op >= vm->layout.opcode_function)
			break;
		if (jump.op == OP_JUMP &&
		    (i == 0 || instruction_jump(jump) == i) &&
		    vm_instruction_before(vm, pc - VM_INSTRUCTION).op <=
			    OP_LAST_TEST)
			return pc - VM_INSTRUCTION;
	}
	return resume + VM_INSTRUCTION;
}

static uint32_t
snapshot_entry(const struct vm *vm, const struct snapshot *snapshot,
	       uint32_t index)
{
	return peek32(vm->mode, snapshot->entries + (size_t)index * ENTRY_SIZE);
}

bool
snapshot_at(const struct vm *vm, uintptr_t trace, uintptr_t address,
	    struct snapshot *snapshot)
{
	bool knows_code = vm->layout.snapshots_know_code;
	uintptr_t code = VM_GET(64, vm, trace, trace.code),
		  offset = address - code;
	size_t index = knows_code ? index_by_code_offset(vm, trace, &offset)
				  : index_by_guard(vm, trace, &offset);
	uintptr_t header =
		VM_GET(64, vm, trace, trace.snapshots) + index * SNAPSHOT_SIZE;
	*snapshot = (struct snapshot){
		.code = code + offset,
		.ir = VM_GET(64, vm, trace, trace.ir),
		.entries = VM_GET(64, vm, trace, trace.snapshot_map) +
			   (size_t)peek32(vm->mode, header) * ENTRY_SIZE,
		.entry_count =
			peek8(vm->mode,
			      header + (knows_code ? SNAPSHOT_ENTRY_COUNT
						   : OLD_SNAPSHOT_ENTRY_COUNT)),
	};
	uintptr_t after =
		snapshot->entries + (size_t)snapshot->entry_count * ENTRY_SIZE;
	uintptr_t resume = vm_reference(vm, after);
	if (vm->layout.shape.is_gc64) {
		snapshot->base = (uint8_t)resume;
		resume >>= 8;
	} else {
		snapshot->next_link = after + ENTRY_SIZE;
		for (uint32_t i = 0; i < snapshot->entry_count; i++) {
			uint32_t entry = snapshot_entry(vm, snapshot, i);
			if ((entry & ENTRY_IS_FRAME) != 0)
				snapshot->base = (int)(entry >> 24);
		}
	}
	size_t first_ir = peek16(vm->mode, header + SNAPSHOT_IR);
	bool is_test = peek8(vm->mode, snapshot->ir + first_ir * IR_SIZE +
					       IR_OPCODE) <= IR_LAST_COMPARISON;
	snapshot->pc =
		is_test ? pc_of_test(vm, resume) : resume + VM_INSTRUCTION;
	return resume != 0;
}

/** Slots are numbered from the function of the trace's first frame. */
static uint32_t
slot_entry(const struct vm *vm, const struct snapshot *snapshot, int slot)
{
	for (uint32_t i = 0; i < snapshot->entry_count; i++) {
		uint32_t entry = snapshot_entry(vm, snapshot, i);
		if ((int)(entry >> 24) == slot)
			return entry;
	}
	return 0;
}

/** 0 unless the slot holds a constant. */
static uintptr_t
slot_constant(const struct vm *vm, const struct snapshot *snapshot, int slot)
{
	size_t ir = (uint16_t)slot_entry(vm, snapshot, slot);
	if (ir == 0 || ir >= IR_FIRST)
		return 0;
	/* A 64-bit constant follows its instruction. */
	return vm_reference(vm, snapshot->ir + (ir + vm->layout.shape.is_gc64) *
						       IR_SIZE);
}

/** Whether a tail call has replaced the function in which the trace began. */
static bool
snapshot_replaces_function(const struct vm *vm, const struct snapshot *snapshot)
{
	return (slot_entry(vm, snapshot, vm->layout.shape.is_gc64) &
		ENTRY_IS_FRAME) != 0;
}

/** With GC64 the links are constants in slots; without, they are in a list. */
static uintptr_t
next_link(const struct vm *vm, struct snapshot *snapshot, int slot)
{
	if (vm->layout.shape.is_gc64)
		return slot_constant(vm, snapshot, slot);
	snapshot->next_link += ENTRY_SIZE;
	return peek32(vm->mode, snapshot->next_link - ENTRY_SIZE);
}

/** Moves to the caller, whose pc is 0 if it has none. */
static bool
snapshot_leave_frame(const struct vm *vm, struct snapshot *snapshot,
		     uintptr_t *link, uintptr_t *caller_pc)
{
	*link = next_link(vm, snapshot, snapshot->base + 1);
	*caller_pc = 0;
	uintptr_t base = (uintptr_t)snapshot->base * VM_SLOT;
	uintptr_t caller_base = base - link_distance(*link);
	if (link_is_pc(*link)) {
		if (!instruction_is_call(vm_instruction_before(vm, *link)))
			return false;
		*caller_pc = *link;
		caller_base = frame_caller_base(vm, base, *link);
	} else if ((*link & LINK_TYPE_MASK) == LINK_CONTINUATION) {
		*caller_pc = next_link(vm, snapshot, snapshot->base - 1);
	}
	snapshot->base = (int)(caller_base / VM_SLOT);
	return caller_base < base;
}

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
		uintptr_t function =
			slot_constant(vm, snapshot, snapshot->base);
		uintptr_t link, caller_pc;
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
	return inlined_frame(vm, slot_constant(vm, snapshot, snapshot->base),
			     pc, first);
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
