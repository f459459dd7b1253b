/*
 * Decodes a snapshot: the slots and frames that the VM would rebuild if the
 * trace were left at that point. Signal-safe.
 */
#pragma once

#include "vm/frames.h"

/** A cursor over the inlined frames, from the innermost. */
struct snapshot {
	uintptr_t ir, entries, next_link;
	uint32_t entry_count;
	/** In slots above the base of the frame in which the trace began. */
	int base;
	/** Where the machine code that it covers begins. */
	uintptr_t code;
	/** Of the innermost frame. */
	uintptr_t pc;
};

bool
snapshot_at(const struct vm *vm, uintptr_t trace, uintptr_t address,
	    struct snapshot *snapshot);

/** The function of the frame at the cursor, if it is a constant, or 0. */
uintptr_t
snapshot_function(const struct vm *vm, const struct snapshot *snapshot);

/** Whether a tail call has replaced the function in which the trace began. */
bool
snapshot_replaces_function(const struct vm *vm,
			   const struct snapshot *snapshot);

/** Moves to the caller, whose pc is 0 if it has none. */
bool
snapshot_leave_frame(const struct vm *vm, struct snapshot *snapshot,
		     uintptr_t *link, uintptr_t *caller_pc);
