/* Tracks sampled blocks. See live_blocks.h for where each function runs. */
#include "sources/heap/live_blocks.h"

#include <stdatomic.h>

enum { GC_SWEEPING_STRINGS = 3, GC_SWEEPING = 4 };

void
blocks_note_flip(struct blocks *blocks)
{
	if (blocks->white == *blocks->vm_white)
		return;
	blocks->white = *blocks->vm_white;
	blocks->flips++;
}

uint32_t
blocks_find_place(struct blocks *blocks)
{
	if (blocks->spare == 0)
		blocks->spare = atomic_exchange(&blocks->freed, 0);
	if (blocks->spare == 0 && blocks->last + 1 < BLOCKS_MAX)
		blocks->spare = ++blocks->last;
	return blocks->spare;
}

void
blocks_begin(struct blocks *blocks, uint32_t place, const void *address)
{
	struct block *block = &blocks->places[place];
	blocks->spare = block->next;
	block->birth = blocks->flips;
	block->state = address != NULL ? BLOCK_LIVE : BLOCK_DIED_YOUNG;
	if (address == NULL)
		return;
	block->address = address;
	block->next = *blocks_chain(blocks, address);
	*blocks_chain(blocks, address) = place;
}

void
blocks_end(struct blocks *blocks, const void *address)
{
	for (uint32_t *link = blocks_chain(blocks, address); *link != 0;
	     link = &blocks->places[*link].next) {
		struct block *block = &blocks->places[*link];
		if (block->address != address)
			continue;
		*link = block->next;
		block->state = block->birth < blocks_cycles_done(blocks)
				       ? BLOCK_DIED_OLD
				       : BLOCK_DIED_YOUNG;
		return;
	}
}

void
blocks_free_place(struct blocks *blocks, uint32_t place)
{
	struct block *block = &blocks->places[place];
	block->site = 0;
	block->state = BLOCK_FREE;
	block->next = blocks->freed;
	while (!atomic_compare_exchange_weak(&blocks->freed, &block->next,
					     place))
		continue;
}

uint32_t
blocks_cycles_done(const struct blocks *blocks)
{
	uint32_t flips = blocks->flips + (blocks->white != blocks->vm_white[0]);
	uint8_t phase = blocks->vm_white[1];
	return flips - (flips > 0 &&
			(phase == GC_SWEEPING_STRINGS || phase == GC_SWEEPING));
}
