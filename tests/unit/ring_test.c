/* The ring: full, at its end, and between two threads. */
#include "seeded.h"

#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <string.h>

#include "reading/capture/ring.h"

enum { HEADER = sizeof(struct record_header), RECORD_COUNT = 30000 };

static struct ring ring;

static int
empty_the_ring(void **state)
{
	(void)state;
	memset(&ring, 0, sizeof(ring));
	return 0;
}

/** The record's number is its type and, cut to a byte, its content. */
static bool
put(uint32_t number, size_t size)
{
	struct record_header *record = ring_reserve(&ring, number, size);
	if (record == NULL)
		return false;
	memset(record + 1, (uint8_t)number, size - HEADER);
	ring_commit(&ring, record);
	return true;
}

static void
take(uint32_t number, size_t size)
{
	const struct record_header *record = ring_peek(&ring);
	assert_non_null(record);
	assert_int_equal(record->type, number);
	assert_int_equal(record->size, (size + 7) / 8 * 8);
	const char *bytes = (const char *)(record + 1);
	assert_true(bytes + size - HEADER <= ring.bytes + RING_SIZE);
	assert_int_equal((uint8_t)bytes[0], (uint8_t)number);
	assert_int_equal(memcmp(bytes, bytes + 1, size - HEADER - 1), 0);
	ring_release(&ring, record);
}

static void
shows_a_record_only_once_committed(void **state)
{
	(void)state;
	const struct record_header *record = ring_reserve(&ring, 1, HEADER);
	assert_null(ring_peek(&ring));
	ring_commit(&ring, record);
	assert_ptr_equal(ring_peek(&ring), record);
	assert_ptr_equal(ring_peek(&ring), record);
	ring_release(&ring, record);
	assert_null(ring_peek(&ring));
}

static void
refuses_when_full_and_overwrites_nothing(void **state)
{
	(void)state;
	enum { SIZE = 4096, FITTING = RING_SIZE / SIZE };
	assert_false(put(1, RING_SIZE + 1));
	for (uint32_t number = 1; number <= FITTING; number++)
		assert_true(put(number, SIZE));
	assert_false(put(1, HEADER));
	take(1, SIZE);
	assert_false(put(1, SIZE + 1));
	assert_true(put(FITTING + 1, SIZE));
	for (uint32_t number = 2; number <= FITTING + 1; number++)
		take(number, SIZE);
	assert_null(ring_peek(&ring));
}

static void
pads_the_end_instead_of_splitting(void **state)
{
	(void)state;
	assert_true(put(1, 64));
	assert_true(put(2, RING_SIZE - 64 - HEADER));
	take(1, 64);
	/* This much is free, but not in one piece. */
	assert_false(put(3, 64 + HEADER));
	assert_true(put(3, 64));
	take(2, RING_SIZE - 64 - HEADER);
	assert_ptr_equal(ring_peek(&ring), ring.bytes);
	take(3, 64);
	assert_null(ring_peek(&ring));
}

static size_t
draw_size(uint64_t *seed)
{
	return HEADER + 1 + draw(seed, draw(seed, 8) == 0 ? 20000 : 200);
}

static void *
write_all(void *unused)
{
	uint64_t seed = 1;
	for (uint32_t number = 1; number <= RECORD_COUNT; number++) {
		for (size_t size = draw_size(&seed); !put(number, size);)
			sched_yield();
	}
	return unused;
}

static void
carries_records_in_order_between_threads(void **state)
{
	(void)state;
	pthread_t writer;
	assert_int_equal(pthread_create(&writer, NULL, write_all, NULL), 0);
	uint64_t seed = 1;
	for (uint32_t number = 1; number <= RECORD_COUNT; number++) {
		while (ring_peek(&ring) == NULL)
			sched_yield();
		take(number, draw_size(&seed));
	}
	pthread_join(writer, NULL);
	assert_null(ring_peek(&ring));
	assert_true(ring.head > 10UL * RING_SIZE);
}

#define RING_TEST(test) cmocka_unit_test_setup(test, empty_the_ring)

int
main(void)
{
	const struct CMUnitTest tests[] = {
		RING_TEST(shows_a_record_only_once_committed),
		RING_TEST(refuses_when_full_and_overwrites_nothing),
		RING_TEST(pads_the_end_instead_of_splitting),
		RING_TEST(carries_records_in_order_between_threads),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
