/* Saved profiles open as what was saved; damaged ones name their fault. */
#include <errno.h>
#include <string.h>

#include "format/format.h"
#include "format/gzip.h"
#include "format/read.h"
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
	assert_refused(BYTES("a 1\r\n\r\nb 1.5\r\n"), "line 3 ends with '1.5'");
	assert_refused(BYTES("a;b\n"), "line 1 ends with 'a;b'");
	assert_refused(BYTES("a -1\n"), "'-1'");
	assert_refused(BYTES("a 99999999999999999999999\n"), "line 1");
	assert_refused(BYTES("\x89PNG\r\n\x1a\n\0\0\0\rIHDR"),
		       "nor a valid pprof");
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
		cmocka_unit_test(kinds_and_states_follow_from_names),
		cmocka_unit_test(faults_are_named),
		cmocka_unit_test(what_is_written_reads_back),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
