/*
 * Zeroed memory straight from the kernel, for large work areas: only the
 * pages that get touched cost anything.
 */
#pragma once

#include <stddef.h>
#include <sys/mman.h>

/* The leak check looks for pointers only in the pages that it is told of. */
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#define PAGES_MAPPED(pages, size) __lsan_register_root_region(pages, size)
#define PAGES_UNMAPPED(pages, size) __lsan_unregister_root_region(pages, size)
#else
#define PAGES_MAPPED(pages, size) ((void)0)
#define PAGES_UNMAPPED(pages, size) ((void)0)
#endif

static inline void *
pages_map(size_t size)
{
	void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (pages == MAP_FAILED)
		return NULL;
	/* Only advice: without huge pages in the kernel it fails. */
	madvise(pages, size, MADV_NOHUGEPAGE);
	PAGES_MAPPED(pages, size);
	return pages;
}

/** Like realloc(), but what is added to a page that was cut is not zeroed. */
static inline void *
pages_resize(void *pages, size_t old_size, size_t size)
{
	if (pages == NULL)
		return pages_map(size);
#ifdef __SANITIZE_THREAD__
	/* It does not see mremap(), and would remember who had the address. */
	void *moved = pages_map(size);
	if (moved == NULL)
		return NULL;
	__builtin_memcpy(moved, pages, old_size < size ? old_size : size);
	munmap(pages, old_size);
	return moved;
#else
	void *moved = mremap(pages, old_size, size, MREMAP_MAYMOVE);
	if (moved == MAP_FAILED)
		return NULL;
	PAGES_UNMAPPED(pages, old_size);
	PAGES_MAPPED(moved, size);
	return moved;
#endif
}

/** Leaves the content alone. Before Linux 5.14 it does nothing. */
static inline void
pages_populate(void *pages, size_t size)
{
	enum { POPULATE_WRITE = 23 };
	madvise(pages, size, POPULATE_WRITE);
}

static inline void
pages_unmap(void *pages, size_t size)
{
	if (pages == NULL)
		return;
	PAGES_UNMAPPED(pages, size);
	munmap(pages, size);
}
