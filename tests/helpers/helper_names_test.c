/* The names learned for a VM's helpers, beside those in its symbol table. */
#include "../unit/seeded.h"

#include <stdio.h>
#include <string.h>

#include "base/os/worker.h"
#include "reading/probe/helper_names.h"
#include "reading/probe/probe.h"
#include "session/symbols/symbol_table.h"

static struct object program;

static void
learn(void *argument)
{
	(void)argument;
	helper_name(&program.identity, 1);
}

static void
each_name_is_that_of_the_symbol(void **state)
{
	(void)state;
	struct error error;
	vm_probe();
	assert_non_null(vm_probed_layout(&error));
	assert_true(object_next(&program, PEEK_BY_SYSCALL));
	learn(NULL);
	assert_int_equal(helper_address("lj_str_new"), 0);
	assert_int_equal(worker_call(learn, NULL, &error), 0);

	struct object_files files;
	struct symbol_table table;
	assert_int_equal(object_files_open(&files, &program.identity), 0);
	assert_true(symbol_table_load(&table, &files));
	int count = 0;
	for (uint32_t cursor = 0, start;
	     (start = symbol_table_next(&table, &cursor)) != 0;) {
		const char *name = helper_name(&program.identity, start);
		if (name == NULL)
			continue;
		bool is_stub;
		char symbol[64];
		const char *whole =
			symbol_table_find(&table, start, start, &is_stub);
		snprintf(symbol, sizeof(symbol), "%.*s",
			 (int)strcspn(whole, "."), whole);
		assert_string_equal(name, symbol);
		count++;
	}
	symbol_table_destroy(&table);
	object_files_close(&files);
	assert_true(count >= 200);
	/* One of each way to learn. */
	static const char *const wanted[] = {
		"lj_cf_table_sort", "lj_alloc_free", "lj_buf_putstr",
		"gc_sweep",         "match",         "lj_strfmt_wfnum"};
	for (size_t i = 0; i < lengthof(wanted); i++)
		assert_int_not_equal(helper_address(wanted[i]), 0);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_name_is_that_of_the_symbol),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
