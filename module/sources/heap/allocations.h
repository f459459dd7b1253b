/* The source of the Lua heap. Any thread. */
#pragma once

#include "session/sampler/sampler.h"
#include "sources/heap/live_blocks.h"

/** The heap's own sources: the VM's allocator, then malloc() on other threads
 * and on the VM's. */
#define SOURCE_HEAP SOURCE_OF_HEAP
#define SOURCE_NATIVE_THREADS (SOURCE_OF_HEAP + 1)
#define SOURCE_NATIVE (SOURCE_OF_HEAP + 2)

extern const struct source source_heap;

/**
 * The sampled blocks, or NULL until the VM has allocated anything. Call it now
 * and then in any case: it makes sure that the VM has noticed the start.
 */
struct blocks *
allocations_blocks(void);

/** Whether another allocator has taken our place. It may still call ours. */
bool
allocations_are_displaced(void);

void
allocations_after_fork(void);
