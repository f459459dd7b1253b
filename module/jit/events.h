/*
 * Turns the VM's trace events into sites. The VM's thread, inside the compiler;
 * nothing here allocates or raises an error.
 */
#pragma once

#include <lua.h>

#include "jit/reasons.h"

/** All that is recorded. All zeroes is empty. */
struct recording {
	uint64_t flushes[FLUSH_CAUSE_COUNT];
	/** The trace that is being made, whose prototype the VM keeps alive. */
	struct attempt {
		uintptr_t proto;
		uint32_t position;
		bool is_branch;
	} attempt;
	/** Why the next flush will come, as far as is known by now. */
	enum flush_cause flush_cause;
	bool has_flushed;
	struct site_table sites;
};

/** The event's arguments are on the stack of `L`. */
void
recording_take_event(struct recording *recording, const struct vm *vm,
		     lua_State *L);
