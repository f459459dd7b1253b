/* Adds up sampled blocks from malloc() by site. Under the store's lock. */
#include "sources/heap/native_sites.h"

#include "sources/heap/heap_sites.h"
#include "sources/heap/native_allocations.h"

static struct heap_site *
site_at(struct window *window, uint32_t id)
{
	return id == SITE_LOST ? &heap_state(window)->native_lost
			       : table_row(&window->sites, id);
}

void
native_add(struct window *window, struct window_sample key,
	   const struct sample_record *record)
{
	const struct allocation *allocation = &record->allocation;
	key.is_native = true;
	uint32_t id = heap_count(window, key);
	site_at(window, id)->allocated_objects += allocation->objects;
	site_at(window, id)->allocated_bytes += (double)record->weight;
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

/** NULL while the block's record is on its way. */
static struct heap_site *
site_of(struct window *window, const struct native_block *block)
{
	enum native_lack lack = block->lack;
	if (lack != LACK_NONE)
		return lack == LACK_DROPPED ? &heap_state(window)->native_lost
					    : &heap_state(window)->native_busy;
	return block->site != 0 && block->site_serial == block->serial
		       ? site_at(window, block->site)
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
