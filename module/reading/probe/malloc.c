/*
 * Finds two counters of malloc() in glibc's data, by their surroundings. It
 * only reads, so the allocator notices nothing. Any thread.
 */
#include "reading/probe/probe.h"

#include <stdio.h>

#include "base/pages.h"
#include "base/util.h"
#include "reading/signal/peek.h"

enum {
	WORD = sizeof(size_t),
	PAGE = 4096,
	/** They lie in the same small segment as `stdout`. */
	BYTES_BEFORE = 16 << 10,
	BYTES = BYTES_BEFORE + PAGE,
	DEFAULT_MMAP_MAX = 65536,
	/** Words from that limit to the bytes mapped, and to their peak. */
	TO_MAPPED = 2,
	TO_PEAK = 3,
	/** From the main arena's last bin to its size. */
	TO_ARENA = 7,
};

/** The limit on mapped blocks shares a word with a count of them. */
static bool
is_mmap_max(const size_t *at)
{
	return MAX(*at >> 32, (uint32_t)*at) == DEFAULT_MMAP_MAX &&
	       (at[TO_MAPPED] | at[TO_PEAK]) % PAGE == 0;
}

size_t
malloc_counted_bytes(void)
{
	uintptr_t first = (uintptr_t)stdout - BYTES_BEFORE;
	size_t *words = pages_map(BYTES), arena = 0, mapped = 0;
	if (words == NULL)
		return 0;
	peek_bytes(PEEK_BY_SYSCALL, words, first, BYTES);
	for (size_t i = 0; i + TO_ARENA < BYTES / WORD; i++) {
		/* An empty bin, as the last always is, links to itself. */
		uintptr_t itself = first + (i - 2) * WORD;
		if (words[i] == itself && words[i + 1] == itself)
			arena = words[i + TO_ARENA];
		if (is_mmap_max(&words[i]))
			mapped = words[i + TO_MAPPED];
	}
	pages_unmap(words, BYTES);
	return arena != 0 ? arena + mapped : 0;
}
