/* The counters of malloc() that we read agree with what glibc tells. */
#include "seeded.h"

#include <malloc.h>
#include <stdbool.h>
#include <stdlib.h>

#include "reading/probe/probe.h"

enum { SMALL_SIZE = 60000, SMALL_COUNT = 1000, LARGE_SIZE = 100 << 20 };

static void
check_figure(void)
{
	size_t counted = malloc_counted_bytes();
	struct mallinfo2 told = mallinfo2();
	assert_int_equal(counted, told.arena + told.hblkhd);
}

static void
agrees_though_first_read_beside_a_long_free_run(void **state)
{
	(void)state;
	void *volatile blocks[SMALL_COUNT + 1];
	for (int i = 0; i <= SMALL_COUNT; i++)
		blocks[i] = malloc(SMALL_SIZE);
	/* Under a sanitizer's allocator glibc has nothing to tell. */
	bool is_glibc = mallinfo2().arena != 0;
	for (int i = 0; i < SMALL_COUNT; i++)
		free(blocks[i]);
	blocks[0] = NULL;
	if (is_glibc) {
		check_figure();
		blocks[0] = malloc(LARGE_SIZE);
		check_figure();
	}
	free(blocks[0]);
	free(blocks[SMALL_COUNT]);
	if (!is_glibc)
		skip();
	check_figure();
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			agrees_though_first_read_beside_a_long_free_run),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
