/* Our allocator and our sort, which keep large blocks away from malloc(). */
#include "seeded.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/sort.h"
#include "base/util.h"

static void
blocks_keep_their_bytes_at_any_size(void **state)
{
	(void)state;
	for (uint64_t i = 1; i <= 200; i++) {
		uint64_t seed = i;
		size_t size = draw(&seed, 70000);
		unsigned char *block = memory_new(size, 1);
		for (size_t at = 0; at < size; at++) {
			assert_true(block[at] == 0);
			block[at] = at;
		}
		size_t new_size = draw(&seed, 70000);
		block = memory_resize(block, new_size);
		for (size_t at = 0; at < MIN(size, new_size); at++)
			assert_true(block[at] == (unsigned char)at);
		memset(block, 1, new_size);
		memory_free(block);
		assert_int_equal(work_memory.used, 0);
	}
}

static void *cache;

static bool
drop_cache(void)
{
	memory_free(cache);
	cache = NULL;
	return true;
}

static bool
always(void)
{
	return true;
}

static void
a_bounded_thread_takes_the_room_of_caches_and_no_more(void **state)
{
	(void)state;
	work_memory.limit = 1 << 20;
	work_memory.reclaim = drop_cache;
	cache = memory_new(2 << 20, 1);
	assert_non_null(cache);
	work_memory.is_bounded = always;
	void *block = memory_new(600 << 10, 1);
	assert_non_null(block);
	assert_null(cache);
	assert_null(memory_new(600 << 10, 1));
	assert_null(memory_resize(block, 1 << 20));
	assert_int_equal(work_memory.refusal_count, 2);
	memory_free(block);
	work_memory.is_bounded = NULL;
}

/** Larger than what the sort swaps in one step. */
struct item {
	uint32_t copies[25];
};

static int
compare_items(const void *left, const void *right)
{
	return memcmp(left, right, sizeof(struct item));
}

static void
sorts_as_qsort_does(void **state)
{
	(void)state;
	static struct item ours[300], theirs[lengthof(ours)];
	uint64_t seed = 1;
	for (size_t count = 0; count <= lengthof(ours); count++) {
		for (size_t i = 0; i < count; i++)
			memset(&ours[i], (int)draw(&seed, 200),
			       sizeof(ours[i]));
		memcpy(theirs, ours, sizeof(ours));
		sort(ours, count, sizeof(*ours), compare_items);
		qsort(theirs, count, sizeof(*theirs), compare_items);
		assert_memory_equal(ours, theirs, sizeof(ours));
	}
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(blocks_keep_their_bytes_at_any_size),
		cmocka_unit_test(
			a_bounded_thread_takes_the_room_of_caches_and_no_more),
		cmocka_unit_test(sorts_as_qsort_does),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
