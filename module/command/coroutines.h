/* The parked tasks of a process whose host could not be probed from outside. */
#pragma once

#include "reading/hosts/host.h"

/** Those that nginx anchors in tables of the registry. */
extern const struct host host_of_anchored_coroutines;

/** Every coroutine that has yielded, from the collector's list. */
extern const struct host host_of_all_coroutines;
