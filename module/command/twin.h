/*
 * Learns the layout of another process's VM from a twin: a new process that
 * loads the same binary or library, and runs our probe there.
 */
#pragma once

#include "command/description.h"
#include "command/process.h"

/** `object` has the VM's code. The error says why there is no twin. */
int
twin_describe(const struct process *process, const struct object *object,
	      struct vm_description *description, struct error *error);
