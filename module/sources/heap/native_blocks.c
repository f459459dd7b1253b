/* Tracks sampled blocks from malloc(). Any thread, inside the allocator. */
#include "sources/heap/native_blocks.h"

/** Keeps a place taken, and is no block's address. */
enum { DETACHED = 1 };

/** The first place of the bucket whose address is `from` gets `to`. */
static uint32_t
replace(struct native_blocks *blocks, const void *address, uintptr_t from,
	uintptr_t to)
{
	uint32_t first = malloc_hash(address) % NATIVE_BUCKETS * NATIVE_WAYS;
	for (uint32_t i = first; i < first + NATIVE_WAYS; i++) {
		uintptr_t expected = from;
		if (blocks->addresses[i] == from &&
		    atomic_compare_exchange_strong(&blocks->addresses[i],
						   &expected, to))
			return i + 1;
	}
	return 0;
}

uint32_t
native_blocks_add(struct native_blocks *blocks, const void *address)
{
	/* One that is still here has been freed past the preload. */
	native_blocks_settle(blocks, native_blocks_detach(blocks, address),
			     address, true);
	uint32_t place = replace(blocks, address, 0, (uintptr_t)address);
	if (place != 0)
		blocks->counts[malloc_hash(address)]++;
	return place;
}

uint32_t
native_blocks_detach(struct native_blocks *blocks, const void *address)
{
	return replace(blocks, address, (uintptr_t)address, DETACHED);
}

void
native_blocks_settle(struct native_blocks *blocks, uint32_t place,
		     const void *address, bool has_ended)
{
	if (place == 0)
		return;
	if (has_ended) {
		struct native_block *block = native_block_at(blocks, place);
		block->lack = LACK_NONE;
		block->serial++;
		blocks->counts[malloc_hash(address)]--;
	}
	blocks->addresses[place - 1] = has_ended ? 0 : (uintptr_t)address;
}
