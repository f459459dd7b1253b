/*
 * Lends data to code that must not wait for a lock, such as a signal handler.
 * That code uses the data only inside the gate, and the owner changes it only
 * while the gate is closed. Signal-safe.
 */
#pragma once

#include "base/os/futex.h"

/** All zeroes is closed. */
struct gate {
	_Atomic bool is_open;
	_Atomic uint32_t inside;
};

/** Inside, a thread of ours may take a brief lock, and the host's none. */
#define GATE_RANK                                                              \
	(lock_is_held(ON_OWN_THREAD) ? WAIT_FOR_DISK : LOCK_NONE_ALLOWED)

/** Returns whether it is open. Leave it in either case. */
static inline bool
gate_enter(struct gate *gate)
{
	lock_note(GATE_RANK, 1);
	gate->inside++;
	return gate->is_open;
}

static inline void
gate_leave(struct gate *gate)
{
	lock_note(GATE_RANK, -1);
	if (--gate->inside == 0 && !gate->is_open)
		futex_wake(&gate->inside);
}

/**
 * Returns false if someone is still inside, whom a debugger or a busy machine
 * may hold for any time. The data must then stay as it is.
 */
__attribute__((warn_unused_result)) static inline bool
gate_close_within(struct gate *gate, int64_t timeout_ns)
{
	/* In parts, so that a freeze of the whole process uses up only one. */
	enum { PARTS = 8 };
	gate->is_open = false;
	for (int late = 0; timeout_ns > 0 && late < PARTS;) {
		uint32_t inside = gate->inside;
		if (inside == 0)
			return true;
		late += !futex_wait_while(&gate->inside, inside,
					  deadline_in(timeout_ns / PARTS));
	}
	return gate->inside == 0;
}

/** For a thread of ours, for which nobody waits without a limit. */
static inline void
gate_close(struct gate *gate)
{
	lock_check_order(WAIT_FOR_DISK);
	while (!gate_close_within(gate, NS_PER_SECOND))
		continue;
}
