/* The sysprof writer, stream and reader. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "analysis/format/format.h"
#include "analysis/format/sysprof.h"
#include "analysis/profile/aggregate.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "base/util.h"

#define SYMBOLS "ljs\3\0\0\0"
#define EVENTS "\x80ljp\2\0\0\0"
#define END "\x80"

static struct profile
read_bytes(const void *bytes, size_t size, builtin_namer *name_builtin)
{
	struct profile profile;
	struct error error;
	profile_create(&profile);
	if (sysprof_read(bytes, size, name_builtin, &profile, &error) != 0)
		fail_msg("%s", error.message);
	return profile;
}

static struct buffer
fold(const struct profile *profile)
{
	struct buffer text = {0};
	folded_write(profile, &text);
	return text;
}

static const char *
name_gsub(unsigned id)
{
	return id == 5 ? "string.gsub" : NULL;
}

static void
weaves_the_stacks_of_a_foreign_file(void **state)
{
	(void)state;
	static const char file[] = SYMBOLS
		"\0\1\6@a.lua\0"
		"\1\x10\4main"
		"\1\x20\11lua_pcall"
		"\1\x30\4sort"
		"\1\x40\10lua_call"
		"\1\x50\6memcpy" EVENTS
		/* Lua, C, Lua and a built-in, between five host frames. */
		"\3\3\5\1\1\7\2\x30\1\1\0" END "\x51\x41\x31\x21\x11\0"
		"\4\x51\x21\x11\0"
		/* The prototype's address is used again. */
		"\12\1\3x=1\0"
		"\11\x2a\1\3"
		"\2\3\6" END "\0"
		"\0\0" END;
	struct profile profile = read_bytes(file, sizeof(file) - 1, name_gsub);
	struct buffer text = fold(&profile);
	assert_string_equal(text.data,
			    "main;lua_pcall;main chunk (a.lua:0);sort;lua_call;"
			    "anonymous (a.lua:7);string.gsub;memcpy 1\n"
			    "main;lua_pcall;[GC];memcpy 1\n"
			    "anonymous ([string ab13f5ab]:3);[compiled] 1\n"
			    "builtin#6 1\n"
			    "[truncated] 1\n");
	assert_int_equal(profile.samples[2].trace, 42);
	assert_int_equal(profile.report.vmstate[VM_GC], 1);
	assert_int_equal(profile.report.truncated, 1);
	assert_int_equal(profile.report.warning_count, 0);
	buffer_destroy(&text);
	profile_destroy(&profile);
}

static uint32_t
call(struct profile *profile, uint32_t caller, enum function_kind kind,
     const char *name, const char *file, uint32_t line)
{
	return profile_add_call(
		profile, caller,
		profile_add_function(profile, kind, name, file, line), 0);
}

static void
writes_what_the_original_parser_needs(void **state)
{
	(void)state;
	struct profile profile;
	profile_create(&profile);
	uint32_t stack = call(&profile, 0, FUNCTION_NATIVE, "lua_pcall", "", 0);
	stack = call(&profile, stack, FUNCTION_LUA, "handler", "a;b.lua", 42);
	stack = call(&profile, stack, FUNCTION_MARKER, "[GC]", "", 0);
	profile_add_sample(&profile, (struct profile_sample){.stack = stack,
							     .count = 2,
							     .state = VM_GC});
#define RECORD "\1\1\x13\0\1\x18\x2a" END "\x84\x80\x80\x80\x80\x20\x27\0"
	static const char expected[] =
		SYMBOLS "\1\x80\x80\x80\x80\x80\x20\20lua_call[ljprof]"
			"\0\x13\4[GC]\0"
			"\0\x18\20handler @a,b.lua\x2a"
			"\1\x27\12 lua_pcall" EVENTS RECORD RECORD END;
	struct buffer file = {0};
	sysprof_write(&profile, &file);
	assert_int_equal(file.size, sizeof(expected) - 1);
	assert_memory_equal(file.data, expected, file.size);
	buffer_destroy(&file);
	profile_destroy(&profile);
}

static uint32_t
draw(uint64_t *seed, uint32_t limit)
{
	*seed = hash_mix(*seed, 1);
	return *seed % limit;
}

static void
add_random_samples(struct profile *profile, uint64_t seed)
{
	static const char *const names[] = {
		"f",   "lua_pcall", "lua_cpcall", "lj_BC_CALL",  "[GC]",
		"a b", "\xff\n\"",  "x (y:1)",    "[truncated]", "</script>"};
	static const char *const files[] = {"", "a.lua", "@ @:1)", "\xc3"};
	for (uint32_t count = draw(&seed, 40); count > 0; count--) {
		struct profile_sample sample = {.count = 1 + draw(&seed, 3)};
		sample.state = draw(&seed, VM_STATE_COUNT);
		sample.trace = draw(&seed, 2) == 0 ? draw(&seed, 65536) : 0;
		for (uint32_t depth = 1 + draw(&seed, 8); depth > 0; depth--) {
			enum function_kind kind = draw(&seed, 4);
			const char *name = names[draw(&seed, lengthof(names))];
			const char *file = files[draw(&seed, lengthof(files))];
			bool is_lua = kind == FUNCTION_LUA;
			sample.stack = call(profile, sample.stack, kind, name,
					    is_lua ? file : "",
					    is_lua ? draw(&seed, 300) : 0);
		}
		profile_add_sample(profile, sample);
	}
}

static int
compare_lines(const void *left, const void *right)
{
	return strcmp(*(char *const *)left, *(char *const *)right);
}

/** All that a file keeps of the samples, in an order of its own. */
static struct buffer
describe(const struct profile *profile)
{
	struct buffer text = {0};
	struct table aggregates = aggregate_samples(
		profile, AGGREGATE_BY_STATES, &(uint32_t){0}, &text.failed);
	char **lines = calloc(aggregates.count + 1, sizeof(*lines));
	for (uint32_t i = 0; i < aggregates.count; i++) {
		const struct aggregate *aggregate =
			table_row(&aggregates, i + 1);
		struct buffer line = {0};
		buffer_printf(&line, "%u %u %u", (unsigned)aggregate->count,
			      aggregate->key.state, aggregate->key.trace);
		for (uint32_t id = aggregate->key.stack; id != 0;) {
			const struct profile_stack *stack =
				profile_stack(profile, id);
			const struct profile_function *function =
				profile_function(
					profile,
					profile_frame(profile, stack->frame)
						->function);
			buffer_printf(&line, "|%u %s", function->kind,
				      profile_string(profile, function->name));
			id = stack->caller;
		}
		lines[i] = line.data;
	}
	qsort(lines, aggregates.count, sizeof(*lines), compare_lines);
	for (uint32_t i = 0; i < aggregates.count; i++) {
		buffer_printf(&text, "%s\n", lines[i]);
		memory_free(lines[i]);
	}
	free(lines);
	table_clear(&aggregates);
	return text;
}

static struct buffer
stream_random_parts(uint64_t seed, struct profile *whole)
{
	struct buffer file = {0};
	struct sysprof_stream *stream = sysprof_stream_begin(&file);
	profile_create(whole);
	for (uint32_t parts = draw(&seed, 4); parts > 0; parts--) {
		struct profile part;
		profile_create(&part);
		add_random_samples(&part, seed + parts);
		add_random_samples(whole, seed + parts);
		sysprof_stream_add(stream, &part, &file);
		profile_destroy(&part);
	}
	sysprof_stream_end(stream, &file);
	return file;
}

static void
random_profiles_read_back(void **state)
{
	(void)state;
	for (uint64_t seed = 2; seed < 500; seed++) {
		struct profile whole;
		struct buffer file = stream_random_parts(seed, &whole);
		struct profile back = read_bytes(file.data, file.size, NULL);
		struct buffer written = describe(&whole), got = describe(&back);
		if (strcmp(buffer_text(&written), buffer_text(&got)) != 0)
			fail_msg("seed %u", (unsigned)seed);
		assert_int_equal(back.report.warning_count, 0);
		buffer_destroy(&written);
		buffer_destroy(&got);
		buffer_destroy(&file);
		profile_destroy(&whole);
		profile_destroy(&back);
	}
}

static void
cut_and_damaged_files_are_told(void **state)
{
	(void)state;
	struct profile profile;
	profile_create(&profile);
	add_random_samples(&profile, 7);
	struct buffer file = {0};
	sysprof_write(&profile, &file);
	profile_destroy(&profile);
	uint64_t samples = 0, refusals = 0, seed = 7;
	for (size_t at = strlen("ljs....."); at < file.size; at++) {
		profile = read_bytes(file.data, at, NULL);
		assert_non_null(strstr(profile.report.warnings[0], "early"));
		assert_in_range(profile.report.samples, samples, samples + 1);
		samples = profile.report.samples;
		profile_destroy(&profile);

		char saved = file.data[at];
		struct error error;
		file.data[at] = (char)draw(&seed, 256);
		if (sysprof_read(file.data, file.size, NULL, &profile,
				 &error) != 0) {
			assert_non_null(strstr(error.message, "damaged"));
			refusals++;
		}
		file.data[at] = saved;
		profile_destroy(&profile);
	}
	assert_true(samples > 0 && refusals > 0);
	struct error error;
	assert_int_equal(sysprof_read("main;f 1\n", 9, NULL, &profile, &error),
			 -1);
	assert_int_equal(error.code, EINVAL);
	buffer_destroy(&file);
}

#define RECORDED TESTS_DIR "/../../shared/sysprof"

static void
files_recorded_by_tarantool_read_whole(void **state)
{
	(void)state;
	static const struct {
		const char *path;
		uint64_t samples;
		bool has_traces;
	} files[] = {
		{RECORDED "/cli_gc32_L_jiton.bin", 128, true},
		{RECORDED "/cli_gc64_C_jitoff.bin", 129, false},
		{RECORDED "/host_gc32_C_jiton.bin", 175, true},
		{RECORDED "/host_gc32_L_jitoff.bin", 124, false},
		{RECORDED "/host_gc64_C_jitoff.bin", 75, false},
		{RECORDED "/host_gc64_C_midrun.bin", 328, true},
	};
	if (access(RECORDED, R_OK) != 0) {
		print_message("skipped: there are no recorded files\n");
		skip();
	}
	for (size_t i = 0; i < lengthof(files); i++) {
		struct buffer file = {0};
		struct error error;
		assert_int_equal(
			file_read(files[i].path, 1 << 20, &file, &error), 0);
		struct profile profile = read_bytes(file.data, file.size, NULL);
		struct buffer text = fold(&profile);
		assert_int_equal(profile.report.samples, files[i].samples);
		assert_int_equal(profile.report.warning_count, 0);
		assert_non_null(strstr(text.data, ".lua:"));
		assert_int_equal(strstr(text.data, ");[compiled] ") != NULL,
				 files[i].has_traces);
		buffer_destroy(&text);
		buffer_destroy(&file);
		profile_destroy(&profile);
	}
}

static void
hides_sources_and_keeps_the_rest(void **state)
{
	(void)state;
	static const char file[] = SYMBOLS "\0\1\3x=1\0"
					   "\0\2\6@a.lua\7" EVENTS "\11\x2a\1\3"
					   "\12\3\3x=1\0" END;
	static const char hidden[] =
		SYMBOLS "\0\1\22=[string ab13f5ab]\0"
			"\0\2\6@a.lua\7" EVENTS "\11\x2a\1\3"
			"\12\3\22=[string ab13f5ab]\0" END;
	for (size_t size = sizeof(SYMBOLS); size < sizeof(file); size++) {
		struct buffer bytes = {0};
		struct error error;
		buffer_append(&bytes, file, size);
		assert_int_equal(sysprof_hide_sources(&bytes, &error), 0);
		/* A file that is cut loses its last record, name and all. */
		assert_memory_equal(bytes.data, hidden, bytes.size);
		assert_int_equal(bytes.size == sizeof(hidden) - 1,
				 size == sizeof(file) - 1);
		buffer_destroy(&bytes);
	}
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(weaves_the_stacks_of_a_foreign_file),
		cmocka_unit_test(writes_what_the_original_parser_needs),
		cmocka_unit_test(hides_sources_and_keeps_the_rest),
		cmocka_unit_test(random_profiles_read_back),
		cmocka_unit_test(cut_and_damaged_files_are_told),
		cmocka_unit_test(files_recorded_by_tarantool_read_whole),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
