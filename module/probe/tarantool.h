/* Finds how Tarantool keeps its fibers. The VM's thread. */
#pragma once

#include <stdint.h>

/**
 * Makes Tarantool the current host. It only reads, starting from the calling
 * fiber, which has this name and id.
 */
void
tarantool_probe(const char *name, uint64_t id, uintptr_t globals);
