/* A ring with one writer and one reader. Signal-safe. */
#include "reading/capture/ring.h"

static void
advance(_Atomic uint64_t *counter, uint32_t size)
{
	atomic_store_explicit(
		counter,
		atomic_load_explicit(counter, memory_order_relaxed) + size,
		memory_order_release);
}

void *
ring_reserve(struct ring *ring, uint32_t type, size_t size)
{
	size = (size + 7) & ~(size_t)7;
	uint64_t head = atomic_load_explicit(&ring->head, memory_order_relaxed);
	uint64_t used =
		head - atomic_load_explicit(&ring->tail, memory_order_acquire);
	size_t to_end = RING_SIZE - head % RING_SIZE;
	size_t padding = size > to_end ? to_end : 0;
	if (used + padding + size > RING_SIZE)
		return NULL;
	if (padding > 0) {
		*ring_at(ring, head) =
			(struct record_header){RECORD_PADDING, padding};
		advance(&ring->head, padding);
	}
	struct record_header *record = ring_at(ring, head + padding);
	*record = (struct record_header){type, size};
	return record;
}

void
ring_commit(struct ring *ring, const struct record_header *record)
{
	advance(&ring->head, record->size);
}

const struct record_header *
ring_peek(struct ring *ring)
{
	for (;;) {
		uint64_t tail =
			atomic_load_explicit(&ring->tail, memory_order_relaxed);
		if (tail ==
		    atomic_load_explicit(&ring->head, memory_order_acquire))
			return NULL;
		const struct record_header *record = ring_at(ring, tail);
		if (record->type != RECORD_PADDING)
			return record;
		ring_release(ring, record);
	}
}

void
ring_release(struct ring *ring, const struct record_header *record)
{
	advance(&ring->tail, record->size);
}
