/* Decodes the snapshots of a trace. Signal-safe. */
#include "vm/snapshot.h"

#include "unwind/machine_code.h"
#include "vm/trace_table.h"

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

uintptr_t
snapshot_function(const struct vm *vm, const struct snapshot *snapshot)
{
	return slot_constant(vm, snapshot, snapshot->base);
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

bool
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
