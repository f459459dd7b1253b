/*
 * The sampled blocks of the Lua heap. The VM's thread adds and ends them, and
 * the collector reads and frees their places, so no free can be dropped:
 *
 *   FREE --VM--> LIVE --VM--> DIED_YOUNG or DIED_OLD --collector--> FREE
 *
 * A block is old once it has survived a whole cycle of the garbage collector.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { BLOCKS_MAX = 1 << 18, BLOCK_CHAINS = 1 << 15 };

enum block_state { BLOCK_FREE, BLOCK_LIVE, BLOCK_DIED_YOUNG, BLOCK_DIED_OLD };

struct block {
	/* The VM's thread owns these while the block lives. */
	const void *address;
	/** In its chain, or among the free places. */
	uint32_t next;
	/** `flips` when it was allocated. */
	_Atomic uint32_t birth;
	_Atomic uint8_t state;
	/* The collector owns these. The site is 0 until it has the sample. */
	uint32_t site;
	float objects, bytes;
};

/** Large, so take it from pages_map(). Place 0 is not used. */
struct blocks {
	/** By address, the first live block, or 0. */
	uint32_t chains[BLOCK_CHAINS];
	/** Changes of the collector's white, each of which ends a marking. */
	_Atomic uint32_t flips;
	_Atomic uint8_t white;
	/** The VM's own white, and its phase in the next byte. */
	const volatile uint8_t *vm_white;
	/** The highest place ever used. */
	_Atomic uint32_t last;
	/** Lists of free places: the collector's, and the VM's thread's. */
	_Atomic uint32_t freed;
	uint32_t spare;
	struct block places[BLOCKS_MAX];
};

/** Neighbours share a chain, so that a sweep stays within few cache lines. */
static inline uint32_t *
blocks_chain(struct blocks *blocks, const void *address)
{
	return &blocks->chains[((uintptr_t)address >> 7) % BLOCK_CHAINS];
}

/* On the VM's thread. */

void
blocks_note_flip(struct blocks *blocks);

/** A place for the next block, or 0. It stays free until blocks_begin(). */
uint32_t
blocks_find_place(struct blocks *blocks);

/** With a NULL address, the allocation has failed. */
void
blocks_begin(struct blocks *blocks, uint32_t place, const void *address);

/** Does nothing for a block that was not sampled. */
void
blocks_end(struct blocks *blocks, const void *address);

/** Of a block that has died. The collector. */
void
blocks_free_place(struct blocks *blocks, uint32_t place);

/** Blocks born before this are old. Any thread, while the VM is there. */
uint32_t
blocks_cycles_done(const struct blocks *blocks);
