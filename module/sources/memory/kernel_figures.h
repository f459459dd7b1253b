/* What /proc tells of our memory without a walk of its pages. Any thread. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/** In bytes; zeroes without /proc. */
struct resident_memory {
	uint64_t all, anonymous;
};

/** A pid of 0 is this process. */
struct resident_memory
resident_memory(pid_t pid);

struct mapped_memory {
	/** LuaJIT's, since other compilers leave theirs writable. */
	uint64_t machine_code;
	/** What malloc() has taken for threads other than the first. */
	uint64_t thread_heaps;
};

struct mapped_memory
mapped_memory(void);

/** For repeated use. With many mappings, as fibers have, it may be old. */
struct mapped_memory
recent_mapped_memory(void);
