/* Tarantool's fibers, read without its headers. Signal-safe. */
#pragma once

#include <stdlib.h>

#include "reading/hosts/host.h"

extern const struct host tarantool_host;

/** A fiber begins as if abort() had called it. */
static inline bool
tarantool_is_fiber_root(const struct registers *registers)
{
	return registers->is_caller &&
	       registers->value[REGISTER_PC] == (uintptr_t)abort;
}

/** Sets the request and the procedure, if the walked stack serves one. */
void
tarantool_request_describe(const struct vm *vm,
			   const struct outermost *outermost,
			   struct host_facts *facts);
