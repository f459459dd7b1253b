/* Reads the snapshots of traces. Signal-safe. */
#pragma once

#include "reading/vm/frames.h"

enum { SNAPSHOT_SIZE = 12 };

/**
 * The slots and frames that the VM would rebuild if the trace were left at a
 * point. A cursor over the inlined frames, from the innermost.
 */
struct snapshot {
	uintptr_t ir, entries, next_link;
	uint32_t index, entry_count;
	/** In slots above the base of the frame in which the trace began. */
	int base;
	/** Where the machine code that it covers begins. */
	uintptr_t code;
	/** Of the innermost frame. */
	uintptr_t pc;
};

/** The last snapshot before a machine address. */
bool
snapshot_at(const struct vm *vm, uintptr_t trace, uintptr_t address,
	    struct snapshot *snapshot);

/**
 * The first one after the address, given the last before. At the end of a loop
 * it is the loop's start, and at any other end there is none.
 */
bool
snapshot_after(const struct vm *vm, uintptr_t trace, uintptr_t address,
	       const struct snapshot *snapshot, struct snapshot *next);

/** The one with which the trace ends. */
bool
snapshot_last(const struct vm *vm, uintptr_t trace, struct snapshot *snapshot);

/** Appends the inlined frames, and then the one in which the trace began. */
bool
snapshot_frames(const struct vm *vm, struct snapshot snapshot,
		struct frame_list *list);

/** Whether a tail call has replaced the function in which the trace began. */
bool
snapshot_replaces_function(const struct vm *vm,
			   const struct snapshot *snapshot);
