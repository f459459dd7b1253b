/* Names a function by where a VM's globals keep it. Signal-safe. */
#pragma once

#include "reading/vm/layout.h"

/** A client has called this name, so it is a procedure's. */
void
global_name_note_call(const char *name);

/**
 * Writes `name`, or a `table.name` that has been noted, if a bounded search of
 * `globals` finds the function, which may be 0. Otherwise writes the
 * prototype's `file:line`.
 */
void
global_name_or_place(const struct vm *vm, uintptr_t globals, uintptr_t function,
		     uintptr_t proto, char *name, size_t size);
