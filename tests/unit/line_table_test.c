/* Compares our reader of line programs with libdw's. */
#include "native_fixture.h"

#include "session/symbols/dwarf_info.h"

/** At the first and last byte of each of libdw's rows. */
static void
compare_unit(const struct line_table *table, Dwarf_Die *die, size_t *total)
{
	Dwarf_Lines *lines;
	size_t count = 0;
	if (dwarf_getsrclines(die, &lines, &count) != 0)
		assert_int_equal(table->row_count, 0);
	for (size_t i = 0; i + 1 < count; i++) {
		Dwarf_Line *line = dwarf_onesrcline(lines, i);
		Dwarf_Addr start, end;
		int number;
		bool is_end;
		dwarf_lineaddr(line, &start);
		dwarf_lineaddr(dwarf_onesrcline(lines, i + 1), &end);
		dwarf_lineno(line, &number);
		dwarf_lineendsequence(line, &is_end);
		/* libdw lets an empty last row run on past its sequence. */
		if (start == end || dwarf_haspc(die, start) <= 0 ||
		    dwarf_haspc(die, end - 1) <= 0)
			continue;
		const struct line_row *row = line_table_row(table, start);
		assert_ptr_equal(line_table_row(table, end - 1), row);
		assert_int_equal(row != NULL ? row->line : 0,
				 is_end ? 0 : number);
		if (row == NULL)
			continue;
		assert_string_equal(line_table_file(table, row->file),
				    dwarf_linesrc(line, NULL, NULL));
		++*total;
	}
}

static bool
compare_units(struct dwarf_info *info, void *total)
{
	for (uint32_t i = 0; i < info->unit_count; i++) {
		Dwarf_Die die;
		assert_true(dwarf_info_enter(info, &info->units[i], &die));
		assert_null(info->units[i].damage);
		compare_unit(&info->units[i].lines, &die, total);
	}
	return true;
}

static void
compare_object(const struct object *object)
{
	struct object_files files;
	struct dwarf_info info = {0};
	size_t total = 0;
	assert_int_equal(object_files_open(&files, &object->identity), 0);
	bool has_dwarf = files.has_dwarf;
	assert_true(dwarf_info_run(&info, &files, compare_units, &total));
	dwarf_info_close(&info);
	object_files_close(&files);
	if (!has_dwarf)
		skip();
	print_message("%zu rows agree\n", total);
	assert_true(total > 10);
}

static void
test_library(void **command)
{
	fixture_load(*command);
	compare_object(&fixture.object);
}

static void
test_libc(void **state)
{
	(void)state;
	struct object libc = object_at(dlsym(RTLD_DEFAULT, "getpid"));
	compare_object(&libc);
}

#define CASE(flags)                                                            \
	{                                                                      \
		flags, test_library, fixture_setup, fixture_teardown,          \
			BUILD(flags) ASSEMBLY                                  \
	}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		CASE("-gdwarf-2 -gno-as-loc-support"),
		CASE("-gdwarf-3"),
		CASE("-gdwarf-4 -ffunction-sections"),
		CASE("-gdwarf-5"),
		CASE("-gdwarf-5 -gdwarf64 -gno-as-loc-support"),
		cmocka_unit_test(test_libc),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
