/* Adds up sampled blocks by their stacks. Under the store's lock. */
#include "sources/heap/heap_sites.h"

#include <math.h>

#include "sources/heap/native_allocations.h"

#define SITE_LOST UINT32_MAX

static struct heap_site *
site_at(struct window *window, uint32_t id, bool is_native)
{
	if (id != SITE_LOST)
		return table_row(&window->sites, id);
	return is_native ? &heap_state(window)->native_lost
			 : &heap_state(window)->lost;
}

/** Returns its site's number, or SITE_LOST. */
static uint32_t
count_sample(struct window *window, struct window_sample key,
	     const struct sample_record *record)
{
	struct window_sample counted = key;
	key.count = key.samples = key.trace = 0;
	uint32_t id = key.is_dropped ? 0 : table_intern(&window->sites, &key);
	counted.is_dropped = id == 0;
	window_sample_count(&counted, &window->report);
	id = id != 0 ? id : SITE_LOST;
	struct heap_site *site = site_at(window, id, key.is_native);
	site->allocated_objects += record->allocation.objects;
	site->allocated_bytes += (double)record->weight;
	return id;
}

void
heap_add(struct window *window, struct blocks *blocks, struct window_sample key,
	 const struct sample_record *record)
{
	uint32_t id = count_sample(window, key, record);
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
native_add(struct window *window, struct window_sample key,
	   const struct sample_record *record)
{
	const struct allocation *allocation = &record->allocation;
	key.is_native = true;
	uint32_t id = count_sample(window, key, record);
	if (allocation->block == 0) {
		report_warn(&window->report,
			    "too many sampled blocks from malloc were alive, "
			    "and some do not count as live; raise 'every'");
		return;
	}
	struct native_block *block =
		native_block_at(native_blocks(), allocation->block);
	if (window->report.running && block->serial == allocation->serial) {
		block->site = id;
		block->site_serial = allocation->serial;
	}
}

void
heap_add_dropped(struct window *window, enum record_source source,
		 enum vm_state state, uint64_t samples, int64_t bytes)
{
	window->report.samples += samples;
	window->report.vmstate[state] += samples;
	window->report.dropped += samples;
	struct heap_site *site =
		site_at(window, SITE_LOST, source != SOURCE_HEAP);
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
		struct heap_site *site = site_at(window, block->site, false);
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
	clear_live(site_at(window, SITE_LOST, is_native));
	for (uint32_t id = 1; id <= window->sites.count; id++) {
		struct heap_site *site = table_row(&window->sites, id);
		if (site->key.is_native == is_native)
			clear_live(site);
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
		struct heap_site *site = site_at(window, block->site, false);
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

/** NULL while the block's record is on its way. */
static struct heap_site *
site_of(struct window *window, const struct native_block *block)
{
	enum native_lack lack = block->lack;
	if (lack != LACK_NONE)
		return lack == LACK_DROPPED ? &heap_state(window)->native_lost
					    : &heap_state(window)->native_busy;
	return block->site != 0 && block->site_serial == block->serial
		       ? site_at(window, block->site, true)
		       : NULL;
}

void
native_weigh_live(struct window *window)
{
	struct native_blocks *blocks = native_blocks();
	heap_clear_live(window, true);
	heap_state(window)->native_busy = (struct heap_site){
		.allocated_objects = (double)blocks->busy_objects,
		.allocated_bytes = (double)blocks->busy_bytes};
	for (uint32_t place = 1; place <= NATIVE_PLACES; place++) {
		if (blocks->addresses[place - 1] == 0)
			continue;
		const struct native_block *block =
			native_block_at(blocks, place);
		struct heap_site *site = site_of(window, block);
		if (site == NULL)
			continue;
		site->live_objects += block->objects;
		site->live_bytes += block->bytes;
	}
}

struct profile_memory
heap_site_memory(const struct heap_site *site)
{
	return (struct profile_memory){llround(site->allocated_objects),
				       llround(site->allocated_bytes),
				       llround(site->live_objects),
				       llround(site->live_bytes)};
}
