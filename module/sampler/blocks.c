/* Tracks sampled blocks. See blocks.h for where each function runs. */
#include "sampler/blocks.h"

enum {
	SEARCH_MAX = 16,
	SEARCH_WHEN_FULL_MAX = 1024,
	GC_SWEEPING_STRINGS = 3,
	GC_SWEEPING = 4
};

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
	uint32_t last = blocks->last;
	int limit = last + 1 < BLOCKS_MAX ? SEARCH_MAX : SEARCH_WHEN_FULL_MAX;
	for (int i = 0; last > 0 && i < limit; i++) {
		blocks->cursor = blocks->cursor % last + 1;
		if (blocks->places[blocks->cursor].state == BLOCK_FREE)
			return blocks->cursor;
	}
	return last + 1 < BLOCKS_MAX ? ++blocks->last : 0;
}

void
blocks_begin(struct blocks *blocks, uint32_t place, const void *address)
{
	struct block *block = &blocks->places[place];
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

uint32_t
blocks_cycles_done(const struct blocks *blocks)
{
	uint32_t flips = blocks->flips + (blocks->white != blocks->vm_white[0]);
	uint8_t phase = blocks->vm_white[1];
	return flips - (flips > 0 &&
			(phase == GC_SWEEPING_STRINGS || phase == GC_SWEEPING));
}
