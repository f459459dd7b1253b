/* The places of sampled blocks. */
#include "seeded.h"

#include "base/pages.h"
#include "sources/heap/live_blocks.h"

static struct blocks *
blocks_new(void)
{
	static const uint8_t white_and_phase[2];
	struct blocks *blocks = pages_map(sizeof(*blocks));
	blocks->vm_white = white_and_phase;
	return blocks;
}

static uint32_t
add(struct blocks *blocks)
{
	uint32_t place = blocks_find_place(blocks);
	if (place != 0) {
		assert_int_equal(blocks->places[place].state, BLOCK_FREE);
		blocks_begin(blocks, place, &blocks->places[place]);
	}
	return place;
}

static void
drop(struct blocks *blocks, uint32_t place)
{
	blocks_end(blocks, &blocks->places[place]);
	assert_int_equal(blocks->places[place].state, BLOCK_DIED_YOUNG);
	blocks_free_place(blocks, place);
}

static void
short_lives_beside_lasting_ones_take_no_new_places(void **state)
{
	(void)state;
	enum { LASTING = 10000, SHORT = 100 };
	struct blocks *blocks = blocks_new();
	for (int i = 0; i < LASTING; i++)
		add(blocks);
	for (int round = 0; round < 1000; round++) {
		uint32_t places[SHORT];
		for (int i = 0; i < SHORT; i++)
			places[i] = add(blocks);
		for (int i = 0; i < SHORT; i++)
			drop(blocks, places[i]);
	}
	assert_int_equal(blocks->last, LASTING + SHORT);
	pages_unmap(blocks, sizeof(*blocks));
}

static void
the_one_free_place_of_a_full_table_is_found(void **state)
{
	(void)state;
	struct blocks *blocks = blocks_new();
	for (int i = 1; i < BLOCKS_MAX; i++)
		assert_int_not_equal(add(blocks), 0);
	assert_int_equal(add(blocks), 0);
	drop(blocks, BLOCKS_MAX / 2);
	assert_int_equal(blocks_find_place(blocks), BLOCKS_MAX / 2);
	assert_int_equal(add(blocks), BLOCKS_MAX / 2);
	assert_int_equal(add(blocks), 0);
	pages_unmap(blocks, sizeof(*blocks));
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			short_lives_beside_lasting_ones_take_no_new_places),
		cmocka_unit_test(the_one_free_place_of_a_full_table_is_found),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
