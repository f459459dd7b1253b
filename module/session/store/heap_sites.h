/* What is particular to a window on the heap. Under the store's lock. */
#pragma once

#include "session/sampler/live_blocks.h"
#include "session/store/window.h"

#define SITE_LOST UINT32_MAX

/** Counts a sample in the report. Returns its site's number, or SITE_LOST. */
uint32_t
heap_count(struct window *window, struct window_sample key);

/** Counts a sampled allocation, and ties its block to its site. */
void
heap_add(struct window *window, struct blocks *blocks, struct window_sample key,
	 const struct sample_record *record);

/** Counts samples that never reached the store. */
void
heap_add_dropped(struct window *window, enum record_source source,
		 enum vm_state state, uint64_t samples, int64_t bytes);

/** Notes the blocks that have ended, and frees their places. */
void
heap_reap(struct window *window, struct blocks *blocks);

/** Of the sites of malloc(), or else of the Lua heap's. */
void
heap_clear_live(struct window *window, bool is_native);

/**
 * Works out each Lua site's live memory. Garbage that waits for the collector
 * is not live, so a young block counts by its site's chance to grow old.
 */
void
heap_weigh_live(struct window *window, const struct blocks *blocks);

struct profile_memory
heap_site_memory(const struct heap_site *site);

/** A heap profile at one moment. Sites keep their numbers. */
struct heap_mark {
	/** The report has the window's id. */
	struct report report;
	uint32_t site_count;
	/** By the number of a site; the first is for what found no room. */
	struct profile_memory sites[];
};
