/*
 * Samples the allocations of the Lua heap, by standing in front of the VM's
 * allocator. Any thread may call these; the caller serializes.
 */
#pragma once

#include "capture/recorder.h"
#include "sampler/live_blocks.h"
#include "sampler/target.h"

/** Takes a sample after `every` bytes on average. */
int
allocations_start(const struct target *target, struct recorder *recorder,
		  int64_t every, struct error *error);

/**
 * The sampled blocks, or NULL until the VM has allocated anything. Call it now
 * and then in any case: it makes sure that the VM has noticed the start.
 */
struct blocks *
allocations_blocks(void);

/** Whether another allocator has taken our place. It may still call ours. */
bool
allocations_are_displaced(void);

/** Puts the allocator back, unless another has been put in front since. */
void
allocations_stop(void);
