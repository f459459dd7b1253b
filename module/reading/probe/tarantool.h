/* Finds how Tarantool keeps its fibers. The VM's thread. */
#pragma once

#include <stdint.h>

/**
 * Makes Tarantool the current host. It only reads, starting from the calling
 * fiber, which has this name and id. Each VM, known by its `global`, calls it
 * for the fibers of its own thread.
 */
void
tarantool_probe(uintptr_t global, const char *name, uint64_t id,
		uintptr_t globals);

/** Unless the VM has been probed, notes that its thread has no fibers. */
void
tarantool_add_plain_vm(uintptr_t global);

void
tarantool_forget_vm(uintptr_t global);
