/*
 * Turns the VM's trace events into sites. The VM's thread, inside the compiler;
 * nothing here allocates or raises an error.
 */
#pragma once

#include <lua.h>

#include "sources/jit/reasons.h"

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
	/** Aborts are counted in batches, and a quick batch means a storm. */
	uint32_t batch_count;
	int64_t batch_began_ns;
	bool is_storm;
	/** How many attempts to pass over, for which the last abort stands. */
	uint32_t skip_count;
	struct site_table sites;
};

/** The event's arguments are on the stack of `L`. */
void
recording_take_event(struct recording *recording, const struct vm *vm,
		     lua_State *L);

bool
event_is_abort(lua_State *L);

/** Needs no lock. Whether the event is of an attempt that is passed over. */
bool
event_is_skipped(lua_State *L, _Atomic uint32_t *skip_count);
