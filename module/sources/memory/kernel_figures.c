/* Reads statm and maps. Not smaps, which keeps the host from mapping memory. */
#include "sources/memory/kernel_figures.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/os/proc.h"
#include "reading/signal/peek.h"

enum { ARENA_ALIGNMENT = 64 << 20, ARENA_HEADER_MAX = 64 };

struct resident_memory
resident_memory(pid_t pid)
{
	enum { SIZE, RESIDENT, SHARED, COUNT };
	struct buffer text = {0};
	struct error ignored;
	uint64_t bytes[COUNT];
	proc_read(pid, "statm", &text, &ignored);
	char *at = (char *)buffer_text(&text);
	for (int i = 0; i < COUNT; i++)
		bytes[i] = strtoull(at, &at, 10) * getpagesize();
	buffer_destroy(&text);
	return (struct resident_memory){bytes[RESIDENT],
					bytes[RESIDENT] - bytes[SHARED]};
}

/**
 * glibc gives threads aligned heaps, which start with the address of their
 * arena, the heap before, and their size. 0 for any other mapping.
 */
static uint64_t
thread_heap_size(uintptr_t start)
{
	uintptr_t header[3];
	peek_bytes(PEEK_BY_SYSCALL, header, start, sizeof(header));
	bool is_heap = header[0] != 0 &&
		       header[0] % ARENA_ALIGNMENT <= ARENA_HEADER_MAX &&
		       header[2] <= ARENA_ALIGNMENT;
	return is_heap ? header[2] : 0;
}

static void
count_mapping(struct mapped_memory *mapped, const struct mapping *mapping)
{
	uintptr_t start = mapping->start, end = mapping->end;
	if (mapping->name[0] != '\0')
		return;
	if (strcmp(mapping->access, "r-xp") == 0) {
		mapped->machine_code += end - start;
	} else if (strcmp(mapping->access, "rw-p") == 0) {
		/* Full heaps join their neighbours in one mapping. */
		uintptr_t at = (end - 1) - (end - 1) % ARENA_ALIGNMENT;
		for (uint64_t size;
		     at >= start && (size = thread_heap_size(at)) != 0;
		     at -= ARENA_ALIGNMENT)
			mapped->thread_heaps += size;
	}
}

struct mapped_memory
mapped_memory(void)
{
	struct mapped_memory mapped = {0};
	struct buffer text = {0};
	struct error ignored;
	proc_read(0, "maps", &text, &ignored);
	struct mapping mapping;
	for (char *rest = text.data; mapping_next(&rest, &mapping);)
		count_mapping(&mapped, &mapping);
	buffer_destroy(&text);
	return mapped;
}

struct mapped_memory
recent_mapped_memory(void)
{
	enum { REST_PER_WORK = 10000 };
	static _Atomic uint64_t machine_code, thread_heaps;
	static _Atomic int64_t rest_until_ns;
	if (clock_ns(CLOCK_MONOTONIC) >= rest_until_ns) {
		int64_t began_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
		struct mapped_memory mapped = mapped_memory();
		machine_code = mapped.machine_code;
		thread_heaps = mapped.thread_heaps;
		rest_until_ns = deadline_in(
			REST_PER_WORK *
			(clock_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns));
	}
	return (struct mapped_memory){machine_code, thread_heaps};
}
