/*
 * All that the probe has found, as a plain value. A twin of another process's
 * VM writes it, and the command takes it for its own. The VM's thread.
 */
#pragma once

#include "base/error.h"
#include "reading/hosts/tarantool_layout.h"
#include "reading/probe/helper_names.h"
#include "reading/vm/builtins.h"

struct vm_description {
	/** That of the struct, which tells our own build from another. */
	uint32_t size;
	struct vm_layout layout;
	/** All zeroes on another host. */
	struct tarantool_layout tarantool;
	struct builtin_names builtins;
	struct helper_names helpers;
	/** Where the VM's code is. */
	struct object object;
};

int
vm_describe(struct vm_description *description, struct error *error);

/**
 * Moves it to another copy of the same object. False if it is of another build
 * or makes no sense: the twin has fewer rights than we do, so it is not
 * trusted.
 */
bool
vm_description_move(struct vm_description *description,
		    const struct object *object);

/** Moves the addresses of the interpreter and its helpers. */
void
vm_layout_move(struct vm_layout *layout, uintptr_t distance);
