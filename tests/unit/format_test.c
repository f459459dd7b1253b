/* The list of formats, and the folded and pprof writers. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <string.h>

#include "analysis/format/format.h"
#include "pprof_fields.h"

static void
add_sample(struct profile *profile, const char *name, uint32_t line,
	   struct profile_sample sample)
{
	uint32_t outer =
		profile_add_function(profile, FUNCTION_NATIVE, "main", "", 0);
	uint32_t inner =
		profile_add_function(profile, FUNCTION_LUA, name, "a.lua", 3);
	sample.stack = profile_add_call(
		profile, profile_add_call(profile, 0, outer, 0), inner, line);
	profile_add_sample(profile, sample);
}

static struct buffer
write_example(const char *format, bool is_empty)
{
	struct profile profile;
	profile_create(&profile);
	profile.report.interval_ns = 1000;
	profile.report.started_ns = 77;
	profile.report.duration_ns = 88;
	struct profile_sample compiled = {
		.count = 2, .state = VM_TRACE, .trace = 9};
	struct profile_sample plain = {.count = 1, .state = VM_LFUNC};
	if (!is_empty) {
		add_sample(&profile, "f;g", 4, compiled);
		add_sample(&profile, "f,g", 5, plain);
		add_sample(&profile, "h\n\xff", 5, plain);
		add_sample(&profile, "f;g", 4, compiled);
	}
	struct buffer file = {0};
	struct error error;
	assert_int_equal(format_write(format_by_name(format, &error), &profile,
				      &file, &error),
			 0);
	profile_destroy(&profile);
	return file;
}

static void
finds_formats_or_lists_them(void **state)
{
	(void)state;
	struct error error;
	assert_string_equal(format_by_name(NULL, &error)->name, "pprof");
	assert_string_equal(format_choose(NULL, "a.pb.gz", &error)->name,
			    "pprof");
	assert_string_equal(format_choose(NULL, "a.txt", &error)->name,
			    "folded");
	assert_null(format_by_name("jpeg", &error));
	assert_non_null(strstr(error.message, "'jpeg'"));
	assert_non_null(strstr(error.message, "pprof, sysprof, folded"));
	assert_null(format_choose(NULL, "a.bin.old", &error));
	assert_non_null(strstr(error.message, ".pb.gz, .pprof, .bin"));
}

static void
folded_merges_by_name(void **state)
{
	(void)state;
	struct buffer file = write_example("folded", false);
	assert_string_equal(file.data, "main;f,g (a.lua:3) 5\n"
				       "main;h \xef\xbf\xbd (a.lua:3) 1\n");
	buffer_destroy(&file);
	assert_int_equal(write_example("folded", true).size, 0);
}

/** The message stays valid until the next call. */
static struct cursor
example_pprof(bool is_empty)
{
	struct buffer file = write_example("pprof", is_empty);
	struct cursor message = gunzip(&file);
	buffer_destroy(&file);
	return message;
}

static void
assert_text(struct cursor file, struct cursor message, unsigned number,
	    const char *expected)
{
	struct cursor text = field(file, 6, field(message, number, 0).left);
	assert_non_null(text.next);
	assert_int_equal(text.left, strlen(expected));
	assert_memory_equal(text.next, expected, text.left);
}

static void
empty_pprof_has_types_times_and_a_mapping(void **state)
{
	(void)state;
	struct cursor file = example_pprof(true);
	assert_text(file, field(file, 1, 0), 1, "samples");
	assert_text(file, field(file, 1, 0), 2, "count");
	assert_text(file, field(file, 1, 1), 1, "cpu");
	assert_text(file, field(file, 1, 1), 2, "nanoseconds");
	assert_text(file, field(file, 11, 0), 1, "cpu");
	assert_int_equal(field(file, 9, 0).left, 77);
	assert_int_equal(field(file, 10, 0).left, 88);
	assert_int_equal(field(file, 12, 0).left, 1000);
	assert_int_equal(field(field(file, 3, 0), 7, 0).left, true);
	assert_null(field(file, 2, 0).next);
}

static void
pprof_merges_samples_and_keeps_tags_and_lines(void **state)
{
	(void)state;
	struct cursor file = example_pprof(false);
	assert_non_null(field(file, 2, 2).next);
	assert_null(field(file, 2, 3).next);
	struct cursor sample = field(file, 2, 0), values = field(sample, 2, 0);
	assert_int_equal(cursor_varint(&values), 4);
	assert_int_equal(cursor_varint(&values), 4000);
	assert_text(file, field(sample, 3, 0), 1, "vmstate");
	assert_text(file, field(sample, 3, 0), 2, "TRACE");
	assert_text(file, field(sample, 3, 1), 1, "trace");
	assert_text(file, field(sample, 3, 1), 2, "9");

	struct cursor locations = field(sample, 1, 0);
	uint64_t leaf = cursor_varint(&locations);
	struct cursor location = field(file, 4, leaf - 1);
	assert_int_equal(field(location, 1, 0).left, leaf);
	struct cursor line = field(location, 4, 0);
	assert_int_equal(field(line, 2, 0).left, 4);
	struct cursor function = field(file, 5, field(line, 1, 0).left - 1);
	assert_text(file, function, 2, "f;g (a.lua:3)");
	assert_text(file, function, 3, "");
	assert_text(file, function, 4, "a.lua");
	assert_int_equal(field(function, 5, 0).left, 3);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(finds_formats_or_lists_them),
		cmocka_unit_test(folded_merges_by_name),
		cmocka_unit_test(empty_pprof_has_types_times_and_a_mapping),
		cmocka_unit_test(pprof_merges_samples_and_keeps_tags_and_lines),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
