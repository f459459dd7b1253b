/*
 * Carries records from the VM's thread, which never waits, to one reader at a
 * time. Signal-safe.
 *
 *   | written ... |    free    | written ... | padding |
 *                 ^ head       ^ tail
 *
 * Both counters only grow. A record is never split: padding fills the end.
 */
#pragma once

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

enum { RING_SIZE = 2 << 20, RECORD_PADDING = 0 };

/** Starts every record. */
struct record_header {
	uint32_t type;
	/** In bytes, with this header; a multiple of 8. */
	uint32_t size;
};

/** All zeroes is an empty ring. */
struct ring {
	_Alignas(64) _Atomic uint64_t head;
	_Alignas(64) _Atomic uint64_t tail;
	_Alignas(64) char bytes[RING_SIZE];
};

/** Room for a record, with its header filled in, or NULL if there is none. */
void *
ring_reserve(struct ring *ring, uint32_t type, size_t size);

/** Lets the reader see the record. */
void
ring_commit(struct ring *ring, const struct record_header *record);

/** The record, or the padding, at a position from the tail to the head. */
static inline struct record_header *
ring_at(struct ring *ring, uint64_t position)
{
	return (struct record_header *)(ring->bytes + position % RING_SIZE);
}

/** The oldest record, or NULL. It stays until ring_release(). */
const struct record_header *
ring_peek(struct ring *ring);

void
ring_release(struct ring *ring, const struct record_header *record);
