/* The name of Tarantool's running fiber, read without its headers. */
#pragma once

#include "signal/peek.h"

/** As much as Tarantool keeps inline. */
enum { FIBER_NAME_MAX = 40 };

/** Looks for `name`, that of the calling fiber. The VM's thread. */
void
fibers_probe(const char *name);

/** Empty on other hosts, and if the probe has failed. Signal-safe. */
void
fiber_read_name(enum peek_mode mode, char name[FIBER_NAME_MAX]);
