/*
 * An allocator for LD_PRELOAD that aligns only through posix_memalign(), and
 * whose free() refuses the blocks of any other.
 */
#include <errno.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

struct header {
	void *self;
	size_t size;
};

/** Never reuses memory, so each block is zeroed. */
static void *
allocate(size_t alignment, size_t size)
{
	enum { ARENA_SIZE = 1 << 30 };
	static char *arena;
	static _Atomic size_t used;
	if (arena == NULL)
		arena = mmap(NULL, ARENA_SIZE, PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1,
			     0);
	size_t room = sizeof(struct header) + alignment + size,
	       end = size < ARENA_SIZE ? atomic_fetch_add(&used, room) + room
				       : SIZE_MAX;
	if (end > ARENA_SIZE) {
		errno = ENOMEM;
		return NULL;
	}
	char *block = arena + end - size;
	block -= (uintptr_t)block % alignment;
	memcpy(block - sizeof(struct header), &(struct header){block, size},
	       sizeof(struct header));
	return block;
}

static size_t
size_of(char *block)
{
	struct header header;
	memcpy(&header, block - sizeof(header), sizeof(header));
	if (header.self != block)
		abort();
	return header.size;
}

/* NOLINTBEGIN(readability-inconsistent-*) */
void *
malloc(size_t size)
{
	return allocate(sizeof(struct header), size);
}

void *
calloc(size_t count, size_t size)
{
	return allocate(sizeof(struct header), count * size);
}

int
posix_memalign(void **block, size_t alignment, size_t size)
{
	*block = allocate(alignment, size);
	return *block != NULL ? 0 : ENOMEM;
}

void
free(void *block)
{
	if (block != NULL)
		size_of(block);
}

void *
realloc(void *old, size_t size)
{
	void *block = malloc(size);
	if (block != NULL && old != NULL)
		memcpy(block, old, size < size_of(old) ? size : size_of(old));
	return block;
}
/* NOLINTEND(readability-inconsistent-*) */
