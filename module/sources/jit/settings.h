/* Reads the compiler's own state, which differs by build. Any thread. */
#pragma once

#include "reading/vm/layout.h"

struct compiler_settings {
	bool is_on;
	/** 0 where they were not found. The second is in KiB. */
	uint32_t maxtrace, maxmcode;
};

/** Finds the fields in a scratch VM, the first time. A miss is no failure. */
void
compiler_probe(const struct vm_layout *layout);

struct compiler_settings
compiler_settings(const struct vm *vm);

/**
 * The code of the latest abort of the trace that starts at the instruction, or
 * -1. The VM remembers 64 of them, until a flush.
 */
int
compiler_penalty(const struct vm *vm, uintptr_t instruction);
