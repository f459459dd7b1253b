/* Tarantool's fibers, read without its headers. Signal-safe but for the probe.
 */
#pragma once

#include <stdlib.h>

#include "hosts/host.h"
#include "signal/peek.h"

/** Looks for `name`, that of the calling fiber. The VM's thread. */
void
tarantool_probe(const char *name);

/** Empty on other hosts, and if the probe has failed. */
void
tarantool_fiber_name(enum peek_mode mode, char name[FIBER_NAME_MAX]);

/** A fiber begins as if abort() had called it. */
static inline bool
tarantool_is_fiber_root(const struct registers *registers)
{
	return registers->is_caller &&
	       registers->value[REGISTER_PC] == (uintptr_t)abort;
}
