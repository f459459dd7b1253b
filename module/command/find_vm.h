/* Finds a VM in another process, whose memory the caller has selected. */
#pragma once

#include "command/process.h"

/**
 * Searches its memory for a dispatch table, which needs no layout. Sets the
 * `global`, the shape, `dispatch` and the interpreter's code. False for none.
 */
bool
vm_find_in_memory(struct process *process, struct vm *vm);

/** Whether a VM with this interpreter has its global state there. */
bool
vm_is_at(const struct vm *vm, uintptr_t global);

/** The global state of the VM that a thread is in or has been in, or 0. */
uintptr_t
vm_find_on_stack(const struct vm *vm, const struct registers *registers);
