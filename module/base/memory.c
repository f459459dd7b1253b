/* Takes small blocks from malloc(), and large ones from the kernel. */
#include "base/memory.h"

#include <errno.h>
#include <limits.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/pages.h"
#include "base/util.h"

/** Well below glibc's lowest threshold, 128 KiB. */
enum { MAPPED_SIZE_MIN = 32 << 10 };

struct header {
	/** With this header. It tells where the block came from. */
	_Alignas(16) size_t size;
};

struct work_memory work_memory = {.limit = SSIZE_MAX / 2};

static size_t
mapped_size(size_t size)
{
	return size >= MAPPED_SIZE_MIN ? size : 0;
}

static bool
may_map(size_t size)
{
	if (memory_has_room(size) || work_memory.is_bounded == NULL ||
	    !work_memory.is_bounded() ||
	    (work_memory.reclaim != NULL && !work_memory.reclaim()) ||
	    memory_has_room(size))
		return true;
	work_memory.refusal_count++;
	errno = ENOMEM;
	return false;
}

void *
memory_resize(void *block, size_t size)
{
	struct header *old = block != NULL ? (struct header *)block - 1 : NULL,
		      *header;
	size_t old_size = old != NULL ? old->size : 0,
	       was_mapped = mapped_size(old_size);
	size += sizeof(*header);
	/* A block that has been mapped stays so. */
	size = was_mapped > 0 ? MAX(size, MAPPED_SIZE_MIN) : size;
	if (mapped_size(size) == 0) {
		header = realloc(old, size);
	} else if (size > was_mapped && !may_map(size - was_mapped)) {
		header = NULL;
	} else if (was_mapped > 0) {
		header = pages_resize(old, old_size, size);
	} else if ((header = pages_map(size)) != NULL && old != NULL) {
		memcpy(header, old, old_size);
		free(old);
	}
	if (header == NULL)
		return NULL;
	header->size = size;
	work_memory.used += (ssize_t)(mapped_size(size) - was_mapped);
	return header + 1;
}

void *
memory_new(size_t count, size_t size)
{
	if (size > 0 && count > SIZE_MAX / 4 / size)
		return NULL;
	size *= count;
	void *block = memory_resize(NULL, size);
	return block != NULL && size < MAPPED_SIZE_MIN ? memset(block, 0, size)
						       : block;
}

void
memory_free(void *block)
{
	if (block == NULL)
		return;
	struct header *header = (struct header *)block - 1;
	work_memory.used -= (ssize_t)mapped_size(header->size);
	if (mapped_size(header->size) > 0)
		pages_unmap(header, header->size);
	else
		free(header);
}

int
memory_refusal(struct error *error)
{
	return error_set(error, ENOMEM,
			 "out of memory, or of the %zd MiB that downloads, "
			 "opened files and debug information share; try again, "
			 "ask for less, or raise LJPROF_MEMORY_MB",
			 work_memory.limit >> 20);
}
