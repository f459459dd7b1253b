/* Searches libc's data for two counters of malloc(). Any thread. */
#include "reading/probe/malloc.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/pages.h"
#include "reading/signal/peek.h"

enum {
	/** Freeing a smaller block would raise the host's mmap threshold. */
	BLOCK_SIZE = 33 << 20,
	HEADER_MAX = 64 << 10,
	/** malloc's settings lie in the same small segment as `stdout`. */
	BYTES_BEFORE = 16 << 10,
	WORDS = (BYTES_BEFORE + 4096) / sizeof(size_t),
	TRIES_MAX = 3,
};

static uintptr_t mapped_counter, arena_counter;

/** Watches which word follows one large block. */
static uintptr_t
find_mapped_counter(uintptr_t first, size_t (*copies)[WORDS])
{
	peek_bytes(PEEK_BY_SYSCALL, copies[0], first, sizeof(*copies));
	void *volatile block = malloc(BLOCK_SIZE);
	peek_bytes(PEEK_BY_SYSCALL, copies[1], first, sizeof(*copies));
	free(block);
	peek_bytes(PEEK_BY_SYSCALL, copies[2], first, sizeof(*copies));
	for (size_t i = 0; i < WORDS; i++) {
		if (copies[1][i] - copies[0][i] - BLOCK_SIZE <= HEADER_MAX &&
		    copies[2][i] == copies[0][i])
			return first + i * sizeof(size_t);
	}
	return 0;
}

/**
 * The mapping [heap] is not the whole main arena: LuaJIT maps memory where
 * that would grow, and the arena then goes on in mappings without a name.
 * Its size lies behind its last bin, which is always empty.
 */
static uintptr_t
find_arena_counter(uintptr_t first, const size_t *words)
{
	enum { FORWARD, BACKWARD, SIZE = 7 };
	for (size_t i = WORDS - SIZE; i-- > 0;) {
		/* An empty bin links to itself, as a block with a header. */
		uintptr_t itself = first + (i - 2) * sizeof(size_t);
		if (words[i + FORWARD] == itself &&
		    words[i + BACKWARD] == itself)
			return first + (i + SIZE) * sizeof(size_t);
	}
	return 0;
}

static void
probe_counters(void)
{
	uintptr_t first = (uintptr_t)stdout - BYTES_BEFORE;
	size_t(*copies)[WORDS] = pages_map(3 * sizeof(*copies));
	if (copies == NULL)
		return;
	/* Another thread's block may spoil a try. */
	for (int i = 0; mapped_counter == 0 && i < TRIES_MAX; i++)
		mapped_counter = find_mapped_counter(first, copies);
	arena_counter = find_arena_counter(first, copies[0]);
	pages_unmap(copies, 3 * sizeof(*copies));
}

size_t
malloc_counted_bytes(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, probe_counters);
	return peek64(PEEK_BY_SYSCALL, mapped_counter) +
	       peek64(PEEK_BY_SYSCALL, arena_counter);
}
