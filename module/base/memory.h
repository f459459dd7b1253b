/*
 * Our allocator. Any thread. Large blocks are mapped and unmapped directly:
 * freeing one through glibc would raise its mmap threshold for the whole
 * process, and the host's own blocks would then stay resident.
 *
 * Use it for every block that can grow with the input.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#include "base/error.h"

/** What all large blocks outside the store share. */
extern struct work_memory {
	/** Signed: a forked child starts afresh and may free older blocks. */
	_Atomic ssize_t used, limit;
	/** Whether the calling thread is refused blocks past the limit. */
	bool (*is_bounded)(void);
	/** Frees caches before a refusal. False if they will go only soon. */
	bool (*reclaim)(void);
	/** How many refusals there have been. */
	_Atomic unsigned refusal_count;
} work_memory;

/** Like calloc(). */
void *
memory_new(size_t count, size_t size);

/** Like realloc(), for a block from here or NULL. */
void *
memory_resize(void *block, size_t size);

void
memory_free(void *block);

static inline bool
memory_has_room(size_t size)
{
	return work_memory.used + (ssize_t)size <= work_memory.limit;
}

/** Sets the error for work that the limit has left no room for. */
int
memory_refusal(struct error *error);
