/* Checks each diagnosis on a library that it builds to deserve it. */
#include "native_fixture.h"

#include "base/memory.h"
#include "session/symbols/status.h"

struct expectation {
	const char *name, *build;
	/** Runs once the library is loaded. */
	const char *later;
	const char *status, *advice;
	/** Where symbols and lines come from, in the test's directory, or NULL.
	 */
	const char *symbols, *lines;
	int assembly;
};

#define OBJECT(flags, source) "cc -c -fPIC -O2 " flags " -o part.o" source "&&"
#define JUNK_IN(section)                                                       \
	"&& seq 99 > junk && objcopy --update-section " section "=junk lib.so"
/** Makes the C unit's DW_AT_decl_line a DW_AT_decl_column. */
#define WITHOUT_DECLARATION_LINES                                              \
	"gcc -S -dA -fPIC -O2 -g -o part.s" PLAIN "&& "                        \
	"sed -i '/(DW_AT_decl_line)/s/0x3b/0x39/' part.s &&"

static const struct expectation expectations[] = {
	{"complete", BUILD("-g"), NULL, "ok", "", "lib.so", "lib.so", 0},
	{"debug file", BUILD("-g") "&&" SPLIT "&&" LINK, NULL, "ok", "",
	 "lib.debug", "lib.debug", 0},
	{"stripped", BUILD("-s"), NULL, "stripped", "/usr/lib/debug/.build-id/",
	 "lib.so", NULL, 0},
	{"no DWARF", BUILD(""), NULL, "no_dwarf", "-dbgsym", "lib.so", NULL, 0},
	{"DWARF stripped", BUILD("-g") "&& strip -g lib.so", NULL, "no_dwarf",
	 "-dbgsym", "lib.so", NULL, 0},
	{"C without -g", OBJECT("", PLAIN) CC "-g -o lib.so part.o" ASSEMBLY,
	 NULL, "partial_dwarf", "plain.c", "lib.so", "lib.so", 1},
	{"upgraded", BUILD("-g"), UPGRADE(""), "mismatched_build_id", "Restart",
	 NULL, NULL, 0},
	{"debug file of another build",
	 UPGRADE("") "&&" SPLIT "&&" BUILD("-s") "&&" LINK, NULL,
	 "mismatched_build_id", "lib.debug is of another build", "lib.so", NULL,
	 0},
	{"deleted", BUILD("-g"), "rm lib.so", "missing_file", "No such file",
	 NULL, NULL, 0},
	{"assembly with -g", BUILD("-g") ASSEMBLY, NULL, "assembly", "normal",
	 "lib.so", "lib.so", 1},
	{"assembly without -g", OBJECT("", ASSEMBLY) BUILD("-g") "part.o", NULL,
	 "assembly", "normal", "lib.so", "lib.so", 1},
	{"only assembly", CC "-o lib.so" ASSEMBLY, NULL, "assembly", "normal",
	 "lib.so", NULL, 1},
	{"broken units", BUILD("-g") JUNK_IN(".debug_info"), NULL,
	 "broken_dwarf", "broken", "lib.so", NULL, 0},
	{"broken abbreviations", BUILD("-g") JUNK_IN(".debug_abbrev"), NULL,
	 "broken_dwarf", "broken", "lib.so", NULL, 0},
	{"broken lines beside assembly",
	 BUILD("-g") ASSEMBLY JUNK_IN(".debug_line"), NULL, "broken_dwarf",
	 "plain.c", "lib.so", NULL, 1},
	{"no declaration lines beside assembly",
	 WITHOUT_DECLARATION_LINES "cc -c part.s &&" CC "-g -o lib.so" ASSEMBLY
				   "part.o",
	 NULL, "broken_dwarf", "without a declaration line", "lib.so", "lib.so",
	 1},
	{"huge DWARF",
	 BUILD("-g") "&& truncate -s 65M huge && objcopy --update-section "
		     ".debug_str=huge lib.so && rm huge && "
		     "objcopy --compress-debug-sections lib.so",
	 NULL, "dwarf_too_large", "65 MiB", "lib.so", NULL, 0},
};

static const char *
text_of(json_t *entry, const char *key)
{
	assert_non_null(json_object_get(entry, key));
	return json_string_value(json_object_get(entry, key));
}

static json_t *
entry_for(json_t *all, const char *path)
{
	for (size_t i = 0; i < json_array_size(all); i++) {
		if (strcmp(text_of(json_array_get(all, i), "path"), path) == 0)
			return json_array_get(all, i);
	}
	fail_msg("%s is not listed", path);
	return NULL;
}

static void
assert_source(json_t *entry, const char *key, const char *name)
{
	if (name == NULL)
		assert_null(text_of(entry, key));
	else
		assert_string_equal(text_of(entry, key), fixture_path(name));
}

static void
test_library(void **state)
{
	const struct expectation *expected = *state;
	fixture_load(expected->build);
	if (expected->later != NULL)
		shell(expected->later);
	json_t *all = symbol_status_list();
	json_t *entry = entry_for(all, fixture_path("lib.so"));
	assert_string_equal(text_of(entry, "status"), expected->status);
	if (strstr(text_of(entry, "advice"), expected->advice) == NULL)
		fail_msg("wrong advice: %s", text_of(entry, "advice"));
	assert_source(entry, "symbols", expected->symbols);
	assert_source(entry, "lines", expected->lines);
	assert_int_equal(json_integer_value(
				 json_object_get(entry, "assembly_functions")),
			 expected->assembly);
	json_decref(all);
}

static void
test_small_budget(void **state)
{
	(void)state;
	fixture_load(BUILD("-g") "&& truncate -s 6M big && objcopy "
				 "--update-section .debug_str=big lib.so");
	work_memory.limit = 8 << 20;
	json_t *all = symbol_status_list();
	work_memory.limit = SIZE_MAX / 2;
	json_t *entry = entry_for(all, fixture_path("lib.so"));
	assert_string_equal(text_of(entry, "status"), "dwarf_too_large");
	assert_non_null(
		strstr(text_of(entry, "advice"), "Raise LJPROF_MEMORY_MB"));
	json_decref(all);
}

static void
test_process(void **state)
{
	(void)state;
	fixture_load(BUILD("-Wl,--build-id=0x00c0ffee"));
	json_t *all = symbol_status_list();
	assert_string_equal(
		text_of(entry_for(all, fixture_path("lib.so")), "build_id"),
		"00c0ffee");
	struct object program = object_at(test_process);
	assert_string_equal(
		text_of(entry_for(all, program.identity.path), "symbols"),
		program.identity.path);
	assert_string_equal(
		text_of(entry_for(all, "linux-vdso.so.1"), "status"), "kernel");
	for (size_t i = 0; i < json_array_size(all); i++)
		assert_string_not_equal(
			text_of(json_array_get(all, i), "status"),
			"broken_dwarf");
	json_decref(all);
}

int
main(void)
{
	enum { COUNT = sizeof(expectations) / sizeof(expectations[0]) };
	struct CMUnitTest tests[COUNT + 2] = {
		cmocka_unit_test_setup_teardown(
			test_small_budget, fixture_setup, fixture_teardown),
		cmocka_unit_test_setup_teardown(test_process, fixture_setup,
						fixture_teardown)};
	for (int i = 0; i < COUNT; i++)
		tests[i + 2] = (struct CMUnitTest){
			expectations[i].name, test_library, fixture_setup,
			fixture_teardown, (void *)&expectations[i]};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
