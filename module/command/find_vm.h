/* Finds a VM in another process, whose memory the caller has selected. */
#pragma once

#include "command/process.h"

/**
 * Searches its memory for a dispatch table, which needs no layout. Sets the
 * `global`, the shape, `dispatch` and the interpreter's code. False for none.
 */
bool
vm_find_in_memory(struct process *process, struct vm *vm);
