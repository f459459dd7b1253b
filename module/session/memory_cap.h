/* The cap on the store, and the memory for exports that goes with it. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/util.h"
#include "session/store/store.h"

enum { MEMORY_MB_DEFAULT = 32 };

/**
 * An export of a full store takes up to twice its cap. The rest of that, or of
 * 64 MiB, is for the rings, the threads and the connections.
 */
static inline ssize_t
work_memory_for(long cap_mb)
{
	return (2 * MAX(cap_mb, MEMORY_MB_DEFAULT) - 10) << 20;
}

/** What LJPROF_MEMORY_MB asks for, or -1. */
long
memory_cap_mb(struct error *error);

/** Reads the cap anew, and sets both limits. Takes the store's lock. */
int
memory_cap_apply(struct store *store, struct error *error);
