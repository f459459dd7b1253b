/* The table of interned rows, against a plain array. */
#include "seeded.h"

#include "base/table.h"

enum { KEY_COUNT = 3000 };

struct row {
	uint32_t key, value;
};

struct model {
	struct table table;
	struct budget budget;
	uint32_t id_of_key[KEY_COUNT], count, refusals;
};

static void
check(const struct model *model)
{
	const struct table *table = &model->table;
	assert_int_equal(table->count, model->count);
	for (uint32_t key = 0; key < KEY_COUNT; key++) {
		uint32_t id = table_find(table, &key);
		assert_int_equal(id, model->id_of_key[key]);
		const struct row *row = id != 0 ? table_row(table, id) : NULL;
		assert_true(row == NULL || row->value == ~key);
	}
	assert_in_range(model->budget.used, model->count * sizeof(struct row),
			model->budget.limit);
}

static void
intern(struct model *model, uint32_t key)
{
	uint32_t id = table_intern(&model->table, &key);
	if (model->id_of_key[key] != 0) {
		assert_int_equal(id, model->id_of_key[key]);
	} else if (id == 0) {
		model->refusals++;
	} else {
		model->id_of_key[key] = ++model->count;
		assert_int_equal(id, model->count);
		struct row *row = table_row(&model->table, id);
		assert_int_equal(row->value, 0);
		row->value = ~key;
	}
}

static void
compact(struct model *model, uint64_t *seed)
{
	uint32_t ids[KEY_COUNT + 1] = {0}, expected[KEY_COUNT + 1] = {0};
	uint32_t kept = 0, quarters_kept = draw(seed, 5);
	for (uint32_t id = 1; id <= model->count; id++) {
		ids[id] = draw(seed, 4) < quarters_kept;
		expected[id] = ids[id] != 0 ? ++kept : 0;
	}
	table_compact(&model->table, ids);
	table_reindex(&model->table);
	assert_memory_equal(ids, expected, sizeof(ids));
	for (uint32_t key = 0; key < KEY_COUNT; key++)
		model->id_of_key[key] = expected[model->id_of_key[key]];
	model->count = kept;
}

/** Returns how often the table had no room. */
static uint32_t
run(uint64_t seed, size_t limit)
{
	struct model model = {.table = TABLE_OF(uint32_t, struct row),
			      .budget.limit = limit};
	model.table.budget = &model.budget;
	for (int round = 0; round < 10; round++) {
		for (uint32_t left = draw(&seed, KEY_COUNT); left > 0; left--)
			intern(&model, draw(&seed, KEY_COUNT));
		check(&model);
		compact(&model, &seed);
		check(&model);
	}
	table_clear(&model.table);
	assert_int_equal(model.budget.used, 0);
	return model.refusals;
}

static void
keeps_order_through_growth_and_compaction(void **state)
{
	(void)state;
	for (uint64_t seed = 0; seed < 20; seed++)
		assert_int_equal(run(seed, 1 << 20), 0);
}

static void
refuses_new_rows_at_the_cap_and_keeps_the_old(void **state)
{
	(void)state;
	for (uint64_t seed = 0; seed < 20; seed++)
		assert_int_not_equal(run(seed, seed * 400), 0);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(keeps_order_through_growth_and_compaction),
		cmocka_unit_test(refuses_new_rows_at_the_cap_and_keeps_the_old),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
