/* Reads the snapshots of traces. Signal-safe. */
#include "reading/vm/snapshot.h"

#include "reading/unwind/machine_code.h"
#include "reading/vm/ir.h"
#include "reading/vm/trace_array.h"

enum {
	/* In a snapshot; the second pair is for VMs with no code offset. */
	SNAPSHOT_IR = 4,
	SNAPSHOT_CODE = 6,
	SNAPSHOT_ENTRY_COUNT = 10,
	OLD_SNAPSHOT_ENTRY_COUNT = 8,
	ENTRY_SIZE = 4,
	ENTRY_IS_FRAME = 1 << 16,
	GUARD_SCAN_MAX = 2048,

	SIDE_TRACES_MAX = 256,
	BRANCH_SCAN_MAX = 128,
};

static uintptr_t
snapshot_header(const struct vm *vm, uintptr_t trace, size_t index)
{
	return VM_GET(64, vm, trace, trace.snapshots) + index * SNAPSHOT_SIZE;
}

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
			return ir_at(vm, VM_GET(64, vm, side, trace.ir),
				     IR_FIRST)
				.right;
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

/** Whether the code of the snapshot at `header` begins with a comparison. */
static bool
begins_with_test(const struct vm *vm, uintptr_t ir, uintptr_t header)
{
	uint16_t start = peek16(vm->mode, header + SNAPSHOT_IR);
	struct ir first = ir_at(vm, ir, start),
		  second = ir_at(vm, ir, start + 1);
	if (first.op <= IR_LAST_COMPARISON)
		return true;
	/* An integer is converted before it is compared with a number. */
	return first.type == IR_TYPE_NUMBER &&
	       second.op <= IR_LAST_COMPARISON &&
	       (second.left == start || second.right == start) &&
	       peek16(vm->mode, header + SNAPSHOT_SIZE + SNAPSHOT_IR) !=
		       start + 1;
}

static bool
snapshot_read(const struct vm *vm, uintptr_t trace, uint32_t index,
	      uintptr_t code, struct snapshot *snapshot)
{
	bool knows_code = vm->layout.snapshots_know_code;
	uintptr_t header = snapshot_header(vm, trace, index);
	*snapshot = (struct snapshot){
		.index = index,
		.code = code,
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
	snapshot->pc = begins_with_test(vm, snapshot->ir, header)
			       ? pc_of_test(vm, resume)
			       : resume + VM_INSTRUCTION;
	return resume != 0;
}

bool
snapshot_at(const struct vm *vm, uintptr_t trace, uintptr_t address,
	    struct snapshot *snapshot)
{
	uintptr_t code = VM_GET(64, vm, trace, trace.code),
		  offset = address - code;
	uint32_t index = vm->layout.snapshots_know_code
				 ? index_by_code_offset(vm, trace, &offset)
				 : index_by_guard(vm, trace, &offset);
	return snapshot_read(vm, trace, index, code + offset, snapshot);
}

bool
snapshot_last(const struct vm *vm, uintptr_t trace, struct snapshot *snapshot)
{
	uint32_t count = VM_GET(16, vm, trace, trace.snapshot_count);
	return count > 0 && snapshot_read(vm, trace, count - 1, 0, snapshot);
}

/** Without code offsets, the next guard tells. Moves `end` back to it. */
static uint32_t
next_index_by_guard(const struct vm *vm, uintptr_t trace, uint32_t index,
		    uintptr_t address, uintptr_t *end)
{
	for (uintptr_t at = address + 1;
	     at < MIN(*end, address + GUARD_SCAN_MAX); at++) {
		uintptr_t target = code_guard_target(vm->mode, at);
		int exit = target != 0 ? exit_at(vm, trace, target) : -1;
		if (exit < (int)index)
			continue;
		*end = at;
		/* Unless it is a test, code of its snapshot may come before it.
		 */
		return exit +
		       (exit == (int)index ||
			!begins_with_test(vm, VM_GET(64, vm, trace, trace.ir),
					  snapshot_header(vm, trace, exit)));
	}
	/* The guard that closes a loop jumps back, and not to an exit. */
	return MAX(index + 1, VM_GET(16, vm, trace, trace.snapshot_count) - 1U);
}

bool
snapshot_after(const struct vm *vm, uintptr_t trace, uintptr_t address,
	       const struct snapshot *snapshot, struct snapshot *next)
{
	uint32_t count = VM_GET(16, vm, trace, trace.snapshot_count),
		 index = snapshot->index + 1;
	uintptr_t code = VM_GET(64, vm, trace, trace.code),
		  end = code + VM_GET(32, vm, trace, trace.code_size);
	if (!vm->layout.snapshots_know_code)
		index = next_index_by_guard(vm, trace, snapshot->index, address,
					    &end);
	else if (index < count)
		end = code +
		      peek16(vm->mode,
			     snapshot_header(vm, trace, index) + SNAPSHOT_CODE);
	if (index >= count)
		index = VM_GET(32, vm, trace, trace.loop) != 0 ? 0 : count - 1;
	return index != snapshot->index &&
	       snapshot_read(vm, trace, index, end, next);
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
	return ir_object(vm, snapshot->ir,
			 (uint16_t)slot_entry(vm, snapshot, slot));
}

bool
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

bool
snapshot_frames(const struct vm *vm, struct snapshot snapshot,
		struct frame_list *list)
{
	uintptr_t pc = snapshot.pc;
	while (list->count < list->capacity) {
		struct lua_frame *frame = &list->items[list->count];
		uintptr_t function =
			slot_constant(vm, &snapshot, snapshot.base);
		if (snapshot.base <= 0)
			return inlined_frame(vm, function, pc,
					     &list->items[list->count++]);
		uintptr_t link, caller_pc;
		if (!snapshot_leave_frame(vm, &snapshot, &link, &caller_pc))
			return false;
		if ((link & LINK_TYPE_MASK) == LINK_VARARG)
			continue;
		if (inlined_frame(vm, function, pc, frame)) {
			frame->is_called_by_lua = link_is_pc(link);
			list->count++;
		}
		pc = caller_pc;
	}
	return false;
}
