/* Reads the stack of one thread of another process. Under the family's lock. */
#pragma once

#include "remote/family.h"

enum look_result { LOOK_FAILED, LOOK_RUNNING, LOOK_BLOCKED, LOOK_IDLE };

enum { LOOK_IF_RUNNING = 1, LOOK_IF_BLOCKED = 2 };

/** Runs while the thread stands still, with its stack in the walker. */
typedef void
look_callback(struct walker *walker, void *argument);

/**
 * Leaves the stack in the process's walker, whose memory the caller has
 * selected. Only a running thread is stopped. Sets errno if that is refused.
 */
enum look_result
look_at_thread(struct process *process, struct remote_thread *thread,
	       unsigned when, enum peek_mode mode, look_callback *callback,
	       void *argument);
