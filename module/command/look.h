/* Reads the stack of one thread of another process. Under the family's lock. */
#pragma once

#include "command/family.h"

enum look_result { LOOK_FAILED, LOOK_RUNNING, LOOK_BLOCKED, LOOK_IDLE };

struct look {
	/** The states in which the thread is wanted. */
	bool if_running, if_blocked;
	/** Unless 0: not if it has been waiting for a core since before then.
	 */
	int64_t ran_at_ns;
	enum peek_mode mode;
	/** Runs while the thread stands still, with its stack in the walker. */
	void (*visit)(struct walker *walker, void *argument);
	void *argument;
};

/**
 * Leaves the stack in the process's walker, whose memory the caller has
 * selected. Only a running thread is stopped. Sets errno if that is refused.
 */
enum look_result
look_at_thread(struct process *process, struct remote_thread *thread,
	       const struct look *look);
