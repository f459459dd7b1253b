/* Finds the client's call or eval that a fiber serves. Signal-safe. */
#pragma once

#include "reading/hosts/host.h"

/** Sets the request and the procedure, if the walked stack serves one. */
void
tarantool_request_describe(const struct vm *vm,
			   const struct outermost *outermost,
			   struct host_facts *facts);
