/* What malloc() leaves unsaid or undone. Any ordinary thread. */
#include "os/arena.h"

#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/pages.h"

/* Blocks below the least mmap threshold come out of the arena's free space. */
enum { BLOCK_SIZE = 120 << 10, BLOCK_COUNT = 256 };

/** More than any one block that libelf or libdw is let ask for. */
enum { PLENTY = 128 << 20 };

bool
arena_has_run_out(void)
{
	if (errno != ENOMEM)
		return false;
	void *pages = pages_map(PLENTY);
	pages_unmap(pages, PLENTY);
	errno = pages == NULL ? ENOMEM : 0;
	return pages == NULL;
}

void
arena_release_free_pages(void)
{
	uintptr_t page = sysconf(_SC_PAGESIZE);
	void *blocks[BLOCK_COUNT];
	int count = 0;
	while (count < BLOCK_COUNT &&
	       (blocks[count] = malloc(BLOCK_SIZE)) != NULL) {
		uintptr_t block = (uintptr_t)blocks[count++];
		uintptr_t start = (block + page - 1) & ~(page - 1),
			  end = (block + BLOCK_SIZE) & ~(page - 1);
		madvise((void *)start, end - start, MADV_DONTNEED);
	}
	while (count > 0)
		free(blocks[--count]);
}
