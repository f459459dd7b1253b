/*
 * The sampled blocks from malloc(). Any thread adds and ends them, and none
 * waits. A place is free again as soon as its block ends, so the record of a
 * sample names the place and its serial, which each end raises.
 */
#pragma once

#include "base/os/malloc_preload.h"

enum {
	NATIVE_BUCKETS = 1 << 14,
	NATIVE_WAYS = 16,
	NATIVE_PLACES = NATIVE_BUCKETS * NATIVE_WAYS
};

/** Why no record will bring a block's stack. */
enum native_lack { LACK_NONE, LACK_DROPPED, LACK_WALKER_BUSY };

struct native_block {
	_Atomic uint32_t serial;
	_Atomic float objects, bytes;
	_Atomic uint8_t lack;
	/** The store's. The site counts only while the serials are equal. */
	uint32_t site, site_serial;
};

/** Large, so take it from pages_map(). Places count from 1. */
struct native_blocks {
	/** By malloc_hash(). */
	_Atomic uint8_t counts[1 << MALLOC_HASH_BITS];
	/** By place, or 0 where it is free. */
	_Atomic uintptr_t addresses[NATIVE_PLACES];
	struct native_block blocks[NATIVE_WAYS][NATIVE_BUCKETS];
	/** All that was allocated with LACK_WALKER_BUSY. */
	_Atomic uint64_t busy_objects, busy_bytes;
};

/** The first ways lie together, so that few blocks touch few pages. */
static inline struct native_block *
native_block_at(struct native_blocks *blocks, uint32_t place)
{
	return &blocks->blocks[(place - 1) % NATIVE_WAYS]
			      [(place - 1) / NATIVE_WAYS];
}

/** Returns the block's place, or 0 for no room. */
uint32_t
native_blocks_add(struct native_blocks *blocks, const void *address);

/**
 * Returns the place of a block that is about to end, or 0 if it has none. The
 * address may then be given to another block.
 */
uint32_t
native_blocks_detach(struct native_blocks *blocks, const void *address);

/** Ends a detached block, or keeps it after all. Ignores the place 0. */
void
native_blocks_settle(struct native_blocks *blocks, uint32_t place,
		     const void *address, bool has_ended);
