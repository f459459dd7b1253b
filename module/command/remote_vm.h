/* Makes another process's VM readable. The command only. */
#pragma once

#include "command/process.h"

/**
 * Finds its VM and a layout for it. False if it has none. The first VM gives
 * the names and the host; one of another build gets native stacks only.
 */
bool
remote_vm_find(struct process *process);

/** Walks a thread's stack. `global` is its VM as last seen, or 0. */
void
remote_vm_walk(struct process *process, enum peek_mode mode,
	       const struct registers *registers, uintptr_t *global);

/** Why some stacks have no Lua frames, or NULL. */
const char *
remote_vm_warning(void);
