/* Names a function by where a VM's globals keep it. Signal-safe. */
#pragma once

#include "vm/layout.h"

/**
 * Writes `name` or `table.name` if a bounded search of `globals` finds the
 * function, which may be 0. Otherwise writes the prototype's `file:line`.
 */
void
global_name_or_place(const struct vm *vm, uintptr_t globals, uintptr_t function,
		     uintptr_t proto, char *name, size_t size);
