/* What core.so and the preloaded malloc.so know of each other. Any thread. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { MALLOC_HASH_BITS = 16 };

static inline uint32_t
malloc_hash(const void *block)
{
	return (uintptr_t)block * 0x9e3779b97f4a7c15U >>
	       (64 - MALLOC_HASH_BITS);
}

/**
 * The watcher's state for one thread. malloc.so keeps it, since the
 * thread-local variables of a library that is loaded later come from malloc().
 */
struct malloc_thread {
	/** It counts only while `run` is the watcher's. */
	int64_t bytes_left;
	uint32_t run;
	double mean_gap;
	uint64_t random;
};

/** It must last as long as the process: a thread may be in it at any time. */
struct malloc_watcher {
	_Atomic uint32_t run;
	/** By malloc_hash(), how many blocks it follows. */
	const _Atomic uint8_t *_Atomic counts;
	/** Gets the block that ends a gap, and each thread's first of a run. */
	void (*sample)(struct malloc_thread *thread, void *block, size_t size);
	/** Comes before the free() of a block that it may be following. */
	void (*forget)(void *block);
	/** Calls `next` for such a block. */
	void *(*resize)(void *(*next)(void *, size_t), void *block,
			size_t size);
};

struct malloc_preload {
	/** False if the process's calls go to another allocator. */
	bool (*is_in_use)(void);
	/** With NULL, calls go straight on again. */
	void (*watch)(struct malloc_watcher *watcher);
	/** What the calling thread allocates is never sampled. */
	void (*ignore_thread)(void);
};

/**
 * Its address is NULL without the preload. Change the number with any of the
 * above, since a process may outlive an upgrade.
 */
extern const struct malloc_preload ljprof_preload_1
	__attribute__((weak, visibility("default")));
