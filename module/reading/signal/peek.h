/*
 * Reads memory through pointers that may be wrong. Signal-safe. What cannot
 * be read is zero, which no valid pointer, type tag or size of ours is.
 */
#pragma once

#include <stdatomic.h>
#include <sys/uio.h>

#include "reading/arch/arch.h"

enum peek_mode {
	/** Asks the kernel: always safe, about a microsecond a read. */
	PEEK_BY_SYSCALL,
	/**
	 * Plain loads from pages that the kernel has found readable. Only while
	 * faults reach arch_recover(), since a page may be unmapped later.
	 */
	PEEK_BY_LOAD,
	/**
	 * Asks the kernel for a kilobyte at a time, and keeps it. See
	 * peek_claim_copies().
	 */
	PEEK_BY_COPY,
};

/** Lower addresses are never mapped, and higher ones are not the user's. */
#define PEEK_LOWEST ((uintptr_t)0x10000)
#define PEEK_HIGHEST (((uintptr_t)1 << ARCH_ADDRESS_BITS) - 1)

static inline bool
peek_is_plausible(uintptr_t address)
{
	return address - PEEK_LOWEST < PEEK_HIGHEST - PEEK_LOWEST;
}

enum { PEEK_PAGE_BITS = 12, PEEK_PAGE_COUNT = 1 << 16 };

/**
 * The pages that loads may touch, each as its last address, in the row of its
 * number. Another thread may replace our handler of faults in mid-walk, so a
 * wrong pointer must not be found out by a fault.
 */
extern _Atomic uintptr_t peek_pages[PEEK_PAGE_COUNT]
	__attribute__((visibility("hidden")));

static inline _Atomic uintptr_t *
peek_page_row(uintptr_t address)
{
	return &peek_pages[(address >> PEEK_PAGE_BITS) % PEEK_PAGE_COUNT];
}

static inline uintptr_t
peek_page_end(uintptr_t address)
{
	return address | ((1 << PEEK_PAGE_BITS) - 1);
}

/** False also for bytes that go on into the next page. */
static inline bool
peek_is_known(uintptr_t address, size_t size)
{
	return atomic_load_explicit(peek_page_row(address),
				    memory_order_relaxed) ==
	       peek_page_end(address + size - 1);
}

/** After a load from there has faulted. */
static inline void
peek_forget(uintptr_t address)
{
	*peek_page_row(address) = 0;
}

/** With no other thread, the handler stays: loads need not ask the kernel. */
void
peek_note_alone(void);

/** Returns false, with `to` zeroed, unless all bytes could be read. */
bool
peek_bytes(enum peek_mode mode, void *to, uintptr_t address, size_t size);

struct peek_part {
	void *to;
	uintptr_t address;
	size_t size;
};

/** Reads in this order, as peek_bytes(), with at most one kernel copy. */
bool
peek_both(enum peek_mode mode, struct peek_part first, struct peek_part second);

/** Copies a C string, cut to fit `size`, and returns its length. */
size_t
peek_string(enum peek_mode mode, char *to, uintptr_t address, size_t size);

/** PEEK_BY_COPY, reading anew; PEEK_BY_SYSCALL if another has the copies. */
enum peek_mode
peek_claim_copies(void);

void
peek_release_copies(enum peek_mode claimed);

/** Another process. Only the command reads one. */
struct peek_process {
	pid_t pid;
	const struct program *program;
	/** As process_vm_readv(), with `count` parts on either side. */
	long (*copy)(const struct peek_process *process, const struct iovec *to,
		     const struct iovec *from, size_t count);
};

/**
 * The calling thread reads that process from now on, or with NULL its own
 * again. Plain loads cannot, so the handlers' fast path does not look here.
 */
void
peek_from(const struct peek_process *process);

/** NULL for this process. */
const struct peek_process *
peek_current_process(void);

/** Out of line, so that the loads stay small. */
__attribute__((cold)) uint64_t
peek_number(enum peek_mode mode, uintptr_t address, size_t size);

#define PEEK_DEFINE(bits)                                                      \
	static inline uint##bits##_t peek##bits(enum peek_mode mode,           \
						uintptr_t address)             \
	{                                                                      \
		if (mode != PEEK_BY_LOAD ||                                    \
		    __builtin_expect(!peek_is_known(address, (bits) / 8), 0))  \
			return peek_number(mode, address, (bits) / 8);         \
		uint64_t value = 0;                                            \
		ARCH_LOAD(bits, address, value);                               \
		return value;                                                  \
	}

PEEK_DEFINE(8)
PEEK_DEFINE(16)
PEEK_DEFINE(32)
PEEK_DEFINE(64)
