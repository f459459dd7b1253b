/*
 * Adds up sampled blocks by the stacks that allocated them. Under the store's
 * lock.
 */
#include "sources/heap/heap_sites.h"
#include "sources/heap/allocations.h"

#include <math.h>

static struct heap_site *
site_at(struct window *window, uint32_t id)
{
	return id == SITE_LOST ? &heap_state(window)->lost
			       : table_row(&window->sites, id);
}

uint32_t
heap_count(struct window *window, struct window_sample key)
{
	struct window_sample counted = key;
	key.count = key.samples = key.trace = 0;
	uint32_t id = key.is_dropped ? 0 : table_intern(&window->sites, &key);
	counted.is_dropped = id == 0;
	window_sample_count(&counted, &window->report);
	return id != 0 ? id : SITE_LOST;
}

void
heap_add(struct window *window, struct blocks *blocks, struct window_sample key,
	 const struct sample_record *record)
{
	uint32_t id = heap_count(window, key);
	site_at(window, id)->allocated_objects += record->allocation.objects;
	site_at(window, id)->allocated_bytes += (double)record->weight;
	if (record->allocation.block == 0) {
		report_warn(&window->report,
			    "more than %d sampled blocks were alive, and the "
			    "rest do not count as live; raise 'every'",
			    BLOCKS_MAX);
		return;
	}
	/* The places may be those of a later start by now. */
	if (!window->report.running || blocks == NULL)
		return;
	struct block *block = &blocks->places[record->allocation.block];
	block->site = id;
	block->objects = record->allocation.objects;
	block->bytes = (float)record->weight;
}

void
heap_add_dropped(struct window *window, enum record_source source,
		 enum vm_state state, uint64_t samples, int64_t bytes)
{
	window->report.samples += samples;
	window->report.vmstate[state] += samples;
	window->report.dropped += samples;
	struct heap_site *site = source != SOURCE_HEAP
					 ? &heap_state(window)->native_lost
					 : &heap_state(window)->lost;
	site->allocated_objects += (double)samples;
	site->allocated_bytes += (double)bytes;
}

void
heap_reap(struct window *window, struct blocks *blocks)
{
	for (uint32_t place = blocks->last; place > 0; place--) {
		struct block *block = &blocks->places[place];
		enum block_state state = block->state;
		if (state < BLOCK_DIED_YOUNG || block->site == 0)
			continue;
		struct heap_site *site = site_at(window, block->site);
		site->died_young += state == BLOCK_DIED_YOUNG;
		site->died_old += state == BLOCK_DIED_OLD;
		/* Halving both keeps the ratio, and them from overflowing. */
		if ((site->died_young | site->died_old) > INT32_MAX) {
			site->died_young /= 2;
			site->died_old /= 2;
		}
		blocks_free_place(blocks, place);
	}
}

static void
clear_live(struct heap_site *site)
{
	site->live_objects = site->live_bytes = site->old = 0;
}

void
heap_clear_live(struct window *window, bool is_native)
{
	clear_live(is_native ? &heap_state(window)->native_lost
			     : &heap_state(window)->lost);
	for (uint32_t id = 1; id <= window->sites.count; id++) {
		if (site_at(window, id)->key.is_native == is_native)
			clear_live(site_at(window, id));
	}
}

/** Where no block has ended yet, the chance is 1. */
static double
chance_to_grow_old(const struct heap_site *site)
{
	double survivors = (double)site->old + site->died_old;
	return site->died_young == 0
		       ? 1
		       : survivors / (survivors + site->died_young);
}

static void
weigh_generation(struct window *window, const struct blocks *blocks,
		 uint32_t cycles, bool is_old)
{
	for (uint32_t place = blocks->last; place > 0; place--) {
		const struct block *block = &blocks->places[place];
		if (block->state != BLOCK_LIVE || block->site == 0 ||
		    (block->birth < cycles) != is_old)
			continue;
		struct heap_site *site = site_at(window, block->site);
		double share = is_old ? 1 : chance_to_grow_old(site);
		site->old += is_old;
		site->live_objects += share * block->objects;
		site->live_bytes += share * block->bytes;
	}
}

void
heap_weigh_live(struct window *window, const struct blocks *blocks)
{
	heap_clear_live(window, false);
	uint32_t cycles = blocks_cycles_done(blocks);
	weigh_generation(window, blocks, cycles, true);
	weigh_generation(window, blocks, cycles, false);
}

struct profile_memory
heap_site_memory(const struct heap_site *site)
{
	return (struct profile_memory){llround(site->allocated_objects),
				       llround(site->allocated_bytes),
				       llround(site->live_objects),
				       llround(site->live_bytes)};
}
