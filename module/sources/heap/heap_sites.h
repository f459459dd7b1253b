/* What is particular to a window on the heap. Under the store's lock. */
#pragma once

#include "session/store/window.h"
#include "sources/heap/live_blocks.h"

/** The allocations of one stack, in a window on the heap. */
struct heap_site {
	/** With no time and no counts. */
	struct window_sample key;
	double allocated_objects, allocated_bytes, live_objects, live_bytes;
	/** Of its sampled blocks: those that have ended, and the old living. */
	uint32_t died_young, died_old, old;
};

/** The sites that are not among the window's rows. */
struct heap_state {
	struct heap_site lost;
	/** For blocks of malloc() without a stack; see enum native_lack. */
	struct heap_site native_lost, native_busy;
};

static inline struct heap_state *
heap_state(struct window *window)
{
	return (struct heap_state *)window->state;
}

#define FRAME_NAME_OTHER_THREADS "[other threads]"

/** Counts a sampled allocation, and ties its block to its site. */
void
heap_add(struct window *window, struct blocks *blocks, struct window_sample key,
	 const struct sample_record *record);

/** Likewise for a block from malloc(). */
void
native_add(struct window *window, struct window_sample key,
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

/** That of each site of malloc(), while the window has the blocks. */
void
native_weigh_live(struct window *window);

struct profile_memory
heap_site_memory(const struct heap_site *site);
