/* Reads the stack of one thread of another process. Under the tree's lock. */
#pragma once

#include "command/process_tree.h"

enum thread_state {
	THREAD_UNREAD,
	THREAD_RUNNING,
	THREAD_BLOCKED,
	THREAD_IDLE
};

struct stack_request {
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
enum thread_state
thread_stack_read(struct process *process, struct remote_thread *thread,
		  const struct stack_request *request);
