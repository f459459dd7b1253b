/*
 * Lends data to code that must not wait for a lock, such as a signal handler.
 * That code uses the data only inside the gate, and the owner changes it only
 * while the gate is closed. Signal-safe.
 */
#pragma once

#include "os/futex.h"

/** All zeroes is closed. */
struct gate {
	_Atomic bool is_open;
	_Atomic uint32_t inside;
};

/** Returns whether it is open. Leave it in either case. */
static inline bool
gate_enter(struct gate *gate)
{
	gate->inside++;
	return gate->is_open;
}

static inline void
gate_leave(struct gate *gate)
{
	if (--gate->inside == 0 && !gate->is_open)
		futex_wake(&gate->inside);
}

/** Waits for those inside, but not for long: a debugger may hold them. */
static inline void
gate_close(struct gate *gate)
{
	gate->is_open = false;
	int64_t deadline = deadline_in(NS_PER_SECOND);
	for (uint32_t inside;
	     (inside = gate->inside) > 0 &&
	     futex_wait_while(&gate->inside, inside, deadline);)
		continue;
}
