/* Saved profiles open as what was saved; damaged ones name their fault. */
#include <errno.h>
#include <string.h>

#include "analysis/format/format.h"
#include "analysis/format/gzip.h"
#include "analysis/format/read.h"
#include "base/util.h"
#include "seeded.h"

#define CLEAN                                                                  \
	"main;on request (my app.lua:3);[GC] 7\nmain;\xf0\x9f\x94\xa5 12\n"
#define BYTES(literal) literal, sizeof(literal) - 1

static void
assert_reads_as(const void *bytes, size_t size, const char *folded)
{
	struct profile profile;
	struct error error = {0};
	struct buffer text = {0};
	profile_create(&profile);
	profile_read(bytes, size, READ_SIZE_MAX, &profile, &error);
	assert_string_equal(error.message, "");
	folded_write(&profile, &text);
	assert_string_equal(buffer_text(&text), folded);
	buffer_destroy(&text);
	profile_destroy(&profile);
}

static void
assert_refused(const void *bytes, size_t size, const char *cause)
{
	struct profile profile;
	struct error error;
	profile_create(&profile);
	assert_int_equal(
		profile_read(bytes, size, READ_SIZE_MAX, &profile, &error), -1);
	assert_int_equal(error.code, EINVAL);
	if (strstr(error.message, cause) == NULL)
		fail_msg("'%s' lacks '%s'", error.message, cause);
	profile_destroy(&profile);
}

static void
folded_text_as_people_save_it(void **state)
{
	(void)state;
	assert_reads_as(BYTES(CLEAN), CLEAN);
	assert_reads_as(
		BYTES("\xef\xbb\xbfmain;on request (my app.lua:3);[GC];\t7 "
		      "\r\n\r\n \t\r\n"
		      "main; \xf0\x9f\x94\xa5  10\rmain;\xf0\x9f\x94\xa5 2"),
		CLEAN);
	assert_reads_as(BYTES("\xff\xfe"
			      "a\0;\0\x3d\xd8\x25\xdd \0"
			      "5\0\r\0\n\0"),
			"a;\xf0\x9f\x94\xa5 5\n");
	assert_reads_as(BYTES("\0a\0;\0\xe9\0 \0"
			      "5"),
			"a;\xc3\xa9 5\n");
	assert_reads_as(BYTES("\t4\n"), "[truncated] 4\n");
	assert_reads_as(BYTES("a 9000000000\n"), "a 9000000000\n");
}

/** An empty `warning` stands for none but that of the interval. */
static void
assert_warned(const char *text, const char *folded, const char *warning)
{
	assert_reads_as(text, strlen(text), folded);
	struct profile profile;
	struct error error;
	profile_create(&profile);
	profile_read(text, strlen(text), READ_SIZE_MAX, &profile, &error);
	int found = 0;
	for (int i = 0; i < profile.report.warning_count; i++)
		found += strstr(profile.report.warnings[i], warning) != NULL;
	assert_int_equal(found, 1);
	assert_int_equal(profile.report.warning_count, 1 + (*warning != '\0'));
	profile_destroy(&profile);
}

static void
comments_and_titles_are_no_stacks(void **state)
{
	(void)state;
	assert_warned("# interval: 100\na;b 3\n#end 7\n", "a;b 3\n", "");
	assert_warned("a;b 3\n#a;c 2\n", "a;b 3\n",
		      "line 2 looks like a stack");
	assert_warned("#<Class>;b 3\n", "#<Class>;b 3\n", "");
	assert_warned("Profile of May 2024\n\nstack count\na;b 3\n", "a;b 3\n",
		      "line 3, 'Profile of May 2024'");
	assert_warned("a;b 3\nTotal 3\n\n", "a;b 3\n", "line 2 is left out");
	assert_warned("a;b 3\nTotal 2\n", "a;b 3\nTotal 2\n", "");
	assert_warned("Samples: 3\na;b 3\n", "a;b 3\n", "as a title");
	assert_warned("my main loop 2\nmy main loop;b 3\n",
		      "my main loop 2\nmy main loop;b 3\n", "");
	assert_warned("main chunk (a.lua:0) 2\na;b 3\n",
		      "main chunk (a.lua:0) 2\na;b 3\n", "");
}

static void
counts_as_other_tools_write_them(void **state)
{
	(void)state;
	assert_warned("a;b 30 10\na;c 5 0\na;d 0 20\n", "a;b 10\na;d 20\n",
		      "differential");
	assert_warned("a;b 3\na;thread 1 5\n", "a;b 3\na;thread 1 5\n",
		      "line 2 ends with two numbers");
	assert_warned("a;thread 1; 5\n", "a;thread 1 5\n", "");
	assert_warned("a 3.0\nb 6.\nc 1.25e+06\n", "a 3\nb 6\nc 1250000\n", "");
	assert_warned("a 0.25\nb .5\nc 1e-2\n", "a 25\nb 50\nc 1\n",
		      "is 100 samples");
	assert_warned("a 2000000.4\nb 0.4\n", "a 2000000\nb 1\n", "rounded");
	const char *typed = "# counts: delay (ms)\na;b 3\n";
	assert_reads_as(typed, strlen(typed), typed);
}

static void
other_formats_are_named(void **state)
{
	(void)state;
	struct profile profile;
	struct error error;
	profile_create(&profile);
	profile_read(BYTES(CLEAN), READ_SIZE_MAX, &profile, &error);
	static const char *const names[][2] = {
		{"speedscope", "is a speedscope file"},
		{"html", "is an HTML page"},
		{"svg", "is an SVG"},
		{"data", "ljprof's viewer"}};
	for (size_t i = 0; i < lengthof(names); i++) {
		struct buffer file = {0};
		format_by_name(names[i][0], &error)->write(&profile, &file);
		assert_refused(file.data, file.size, names[i][1]);
		buffer_destroy(&file);
	}
	profile_destroy(&profile);
	assert_refused(BYTES("PERFILE2h\0\0\0"), "Linux perf");
	assert_refused(BYTES("ljs\3\0\0\0\x80ljm\3\0\0\0\x80"), "memprof");
	assert_refused(BYTES("ljs\3\0\0\0\x80ljp\1\0\0\0\x80"), "version");
	assert_refused(BYTES("[unknown];a 1\nb\n"), "line 2");
	assert_reads_as(BYTES("<html;a 1\n"), "<html;a 1\n");
}

static void
joined_gzip_files_are_read_whole(void **state)
{
	(void)state;
	struct buffer packed = {0};
	for (int i = 0; i < 2; i++) {
		struct gzip gzip;
		gzip_begin(&gzip, &packed);
		buffer_puts(&gzip.plain, "a;b 3\n");
		gzip_end(&gzip);
	}
	assert_reads_as(packed.data, packed.size, "a;b 6\n");
	buffer_destroy(&packed);
}

static void
kinds_and_states_follow_from_names(void **state)
{
	(void)state;
	struct profile profile;
	struct error error;
	profile_create(&profile);
	assert_int_equal(profile_read(BYTES(CLEAN "f (a.lua:1) 2"),
				      READ_SIZE_MAX, &profile, &error),
			 0);
	const struct profile_function *lua = profile_function(&profile, 2);
	assert_int_equal(lua->kind, FUNCTION_LUA);
	assert_int_equal(lua->first_line, 3);
	assert_string_equal(profile_string(&profile, lua->file), "my app.lua");
	assert_int_equal(profile.report.vmstate[VM_GC], 7);
	assert_int_equal(profile.report.vmstate[VM_LFUNC], 2);
	assert_int_equal(profile.report.outside_vm, 12);
	profile_destroy(&profile);
}

static void
faults_are_named(void **state)
{
	(void)state;
	assert_refused(BYTES(""), "empty");
	assert_refused(BYTES("a 1\r\n\r\nb 1,5\r\n"), "line 3 ends with '1,5'");
	assert_refused(BYTES("a;b 1\nThe end\n"), "line 2 ends with 'end'");
	assert_refused(BYTES("Dear reader\nIt is 2024\n"), "line 1");
	assert_refused(BYTES("a;b\n"), "line 1 ends with 'a;b'");
	assert_refused(BYTES("a -1\n"), "'-1'");
	assert_refused(BYTES("a 99999999999999999999999\n"), "line 1");
	assert_refused(BYTES("\1\2\3"), "nor a valid pprof");
	assert_refused(BYTES("\x1f\x8b\x08\0"), "gzip");
	struct buffer packed = {0};
	struct gzip gzip;
	gzip_begin(&gzip, &packed);
	memset(buffer_extend(&gzip.plain, READ_SIZE_MAX + 1), 0,
	       READ_SIZE_MAX + 1);
	gzip_end(&gzip);
	assert_refused(packed.data, packed.size, "more than 32 MiB");
	buffer_destroy(&packed);
}

static void
random_profile(struct profile *profile, uint64_t *seed)
{
	static const char *const names[] = {"main", "f(int)", "a b", "\xc3\xa9",
					    "<&>"};
	profile_create(profile);
	profile->report.interval_ns = 250000;
	for (uint32_t samples = 1 + draw(seed, 40); samples > 0; samples--) {
		struct profile_sample sample = {
			.count = 1 + draw(seed, 5),
			.state = draw(seed, VM_STATE_COUNT)};
		for (uint32_t depth = 1 + draw(seed, 8); depth > 0; depth--) {
			uint32_t function = profile_add_function(
				profile,
				draw(seed, 2) ? FUNCTION_LUA : FUNCTION_NATIVE,
				names[draw(seed, 5)], "x (1).lua",
				draw(seed, 3));
			sample.stack = profile_add_call(
				profile, sample.stack, function, draw(seed, 3));
		}
		profile->report.vmstate[sample.state] += sample.count;
		profile_add_sample(profile, sample);
	}
}

static void
what_is_written_reads_back(void **state)
{
	(void)state;
	for (uint64_t round = 1; round <= 200; round++) {
		uint64_t seed = round;
		struct profile written, read;
		struct buffer text = {0}, pprof = {0};
		struct error error;
		random_profile(&written, &seed);
		folded_write(&written, &text);
		assert_int_equal(format_write(format_by_name("pprof", &error),
					      &written, &pprof, &error),
				 0);
		assert_reads_as(pprof.data, pprof.size, text.data);
		assert_refused(pprof.data, pprof.size / 2, "cut short");
		profile_create(&read);
		assert_int_equal(profile_read(pprof.data, pprof.size,
					      READ_SIZE_MAX, &read, &error),
				 0);
		assert_memory_equal(read.report.vmstate, written.report.vmstate,
				    sizeof(read.report.vmstate));
		assert_int_equal(read.report.interval_ns,
				 written.report.interval_ns);
		assert_int_equal(read.frames.count, written.frames.count);
		assert_reads_as(text.data, text.size, text.data);
		profile_destroy(&read);
		profile_destroy(&written);
		buffer_destroy(&text);
		buffer_destroy(&pprof);
	}
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(folded_text_as_people_save_it),
		cmocka_unit_test(comments_and_titles_are_no_stacks),
		cmocka_unit_test(counts_as_other_tools_write_them),
		cmocka_unit_test(other_formats_are_named),
		cmocka_unit_test(joined_gzip_files_are_read_whole),
		cmocka_unit_test(kinds_and_states_follow_from_names),
		cmocka_unit_test(faults_are_named),
		cmocka_unit_test(what_is_written_reads_back),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
