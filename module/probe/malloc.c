/* Watches which word of libc's data follows one large block. Any thread. */
#include "probe/malloc.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/pages.h"
#include "signal/peek.h"

enum {
	/** Freeing a smaller block would raise the host's mmap threshold. */
	BLOCK_SIZE = 33 << 20,
	HEADER_MAX = 64 << 10,
	/** malloc's settings lie in the same small segment as `stdout`. */
	BYTES_BEFORE = 16 << 10,
	WORDS = (BYTES_BEFORE + 4096) / sizeof(size_t),
	TRIES_MAX = 3,
};

static uintptr_t counter;

static uintptr_t
find_counter(uintptr_t first, size_t (*copies)[WORDS])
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

/** Another thread's block may spoil a try. */
static void
probe_counter(void)
{
	size_t(*copies)[WORDS] = pages_map(3 * sizeof(*copies));
	for (int i = 0; copies != NULL && counter == 0 && i < TRIES_MAX; i++)
		counter =
			find_counter((uintptr_t)stdout - BYTES_BEFORE, copies);
	pages_unmap(copies, 3 * sizeof(*copies));
}

size_t
malloc_mapped_bytes(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, probe_counter);
	return peek64(PEEK_BY_SYSCALL, counter);
}
