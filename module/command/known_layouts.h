/* For a VM that has no twin: the layouts of common builds. */
#pragma once

#include "reading/vm/layout.h"

/**
 * Completes what vm_find_in_memory() has set, with a layout that fits all that
 * can be checked without a stack. False if none does.
 */
bool
known_layout_apply(struct vm *vm);

/** Names the built-ins after where the VM's own libraries keep them. */
void
known_layout_name_builtins(const struct vm *vm);
