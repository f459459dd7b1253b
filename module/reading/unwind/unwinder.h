/*
 * Steps from a native frame to its caller's. Signal-safe.
 *
 * An unwinding library can deadlock in a handler, so this reads each object's
 * own sorted table of rules. Nothing has to be prepared, not even for a library
 * loaded a moment ago. Where rules are missing or wrong, the walker scans for
 * the VM's next frame.
 */
#pragma once

#include "reading/unwind/cfi.h"
#include "reading/unwind/object.h"

/** What is known about an address in a loaded object. */
struct code_site {
	uintptr_t pc;
	uint64_t object_key;
	/** Relative to the object's bias; 0 without an unwind entry. */
	uint32_t function_start;
	struct cfi_rule rule;
};

enum { UNWIND_CACHE_SIZE = 4096 };

/** All zeroes is ready for unwinder_begin(). One walk at a time. */
struct unwinder {
	enum peek_mode mode;
	struct object_cache objects;
	struct code_site sites[UNWIND_CACHE_SIZE];
};

enum unwind_result { UNWIND_STEPPED, UNWIND_AT_ROOT, UNWIND_FAILED };

/** Those of a fiber that has been switched out at `sp`. */
struct registers
registers_of_fiber(enum peek_mode mode, uintptr_t sp);

void
unwinder_begin(struct unwinder *unwinder, enum peek_mode mode);

const struct code_site *
unwinder_site(struct unwinder *unwinder, const struct object *object,
	      uintptr_t pc);

/** On failure the registers stay as they were. */
enum unwind_result
unwind_step(enum peek_mode mode, const struct cfi_rule *rule,
	    struct registers *registers);

/** Whether it follows a call in the code of a loaded object. */
bool
unwinder_is_return_address(struct unwinder *unwinder, uintptr_t address);

/**
 * Finds the frame pointer for a frame that rests on it, from the stack pointer
 * and the function's prologue. Returns 0 if it cannot.
 */
uintptr_t
unwinder_find_frame_pointer(struct unwinder *unwinder, uintptr_t function,
			    uintptr_t sp);
