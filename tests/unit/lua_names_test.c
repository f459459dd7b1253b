/* Names from the line that defines a function, and how functions are shown. */
#include "seeded.h"

#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/os/file.h"
#include "base/os/thread.h"
#include "session/symbols/lua_names.h"

#define UNKNOWN "(cannot tell)"

static const char *
name_in(struct source_cache *cache, uint32_t first_line, uint32_t line_count,
	const char *caller_name)
{
	static char name[FUNCTION_NAME_MAX];
	struct function_origin origin = {first_line, line_count,
					 .chunk = "@names.lua"};
	bool is_known = lua_name_from_source(cache, &origin, caller_name, name);
	source_cache_destroy(cache);
	return is_known ? name : UNKNOWN;
}

/** For a function that starts on `line`, in a file older than the process. */
static const char *
name_on(const char *line, const char *caller_name)
{
	struct source_cache cache = {.chunk = "@names.lua", .is_trusted = true};
	buffer_printf(&cache.text, "-- first\n%s\nend\n", line);
	return name_in(&cache, 2, 1, caller_name);
}

static void
reads_each_way_to_define_a_function(void **state)
{
	(void)state;
	static const char *const cases[][2] = {
		{"function plain(a)", "plain"},
		{"\tlocal function helper ()\r", "helper"},
		{"function M.sub.run()", "M.sub.run"},
		{"function Account:deposit(v)", "Account:deposit"},
		{"local f = function()", "f"},
		{"M.handler=function(...)", "M.handler"},
		{"t = {on_read = function()", "on_read"},
		{"routes['/a b'] = function()", "/a b"},
		{"function caf\xc3\xa9()", "caf\xc3\xa9"},
		{"function real() -- function fake()", "real"},
		{"s = 'function \\' x' f = function()", "f"},
		{"table.sort(t, function(a, b)", ""},
		{"return function()", ""},
		{"handlers[key] = function()", ""},
		{"if x == function()", ""},
		{"local functional = 1", UNKNOWN},
		{"", UNKNOWN},
	};
	for (size_t i = 0; i < lengthof(cases); i++)
		assert_string_equal(name_on(cases[i][0], ""), cases[i][1]);
}

static void
lets_the_caller_choose_among_several_on_a_line(void **state)
{
	(void)state;
	const char *line = "function M.a() end function M:b()";
	assert_string_equal(name_on(line, "a"), "M.a");
	assert_string_equal(name_on(line, "b"), "M:b");
	assert_string_equal(name_on(line, "c"), UNKNOWN);
	assert_string_equal(name_on(line, ""), UNKNOWN);
}

static void
cuts_a_long_name(void **state)
{
	(void)state;
	char line[300];
	snprintf(line, sizeof(line), "function f%0200d()", 0);
	assert_int_equal(strlen(name_on(line, "")), FUNCTION_NAME_MAX - 1);
}

static void
believes_a_newer_file_only_if_it_agrees(void **state)
{
	(void)state;
	struct source_cache cache = {0};
	struct buffer text = {0};
	struct error error;
	remove("names.lua");
	assert_string_equal(name_in(&cache, 1, 2, "run"), UNKNOWN);
	/* File times lag by up to a tick of the kernel. */
	thread_sleep(30 * NS_PER_MS);
	buffer_puts(&text, "function M.run()\nwork()\nend\n");
	assert_int_equal(file_replace("names.lua", &text, &error), 0);
	buffer_destroy(&text);
	assert_string_equal(name_in(&cache, 1, 2, "run"), "M.run");
	assert_string_equal(name_in(&cache, 1, 2, "other"), UNKNOWN);
	assert_string_equal(name_in(&cache, 1, 1, "run"), UNKNOWN);
	assert_string_equal(name_in(&cache, 9, 2, "run"), UNKNOWN);
}

static void
labels_chunks_as_lua_does(void **state)
{
	(void)state;
	static const struct {
		struct function_origin origin;
		const char *name, *file;
	} cases[] = {
		{{3, 1, .chunk = "@lib/a.lua"}, "anonymous", "lib/a.lua"},
		{{0, 9, .chunk = "=stdin"}, "main chunk", "stdin"},
		{{0, 0, .chunk = "=?"}, "anonymous", "?"},
		{{1, 0, .chunk = "return 1"},
		 "anonymous",
		 "[string \"return 1\"]"},
		{{2, 0, .chunk = "\n a()\nb()"},
		 "anonymous",
		 "[string \"a()...\"]"},
	};
	for (size_t i = 0; i < lengthof(cases); i++) {
		struct lua_label label;
		chunk_shows_source = true;
		lua_label_init(&label, &cases[i].origin, "");
		chunk_shows_source = false;
		assert_string_equal(label.name, cases[i].name);
		assert_string_equal(label.file, cases[i].file);
	}
}

static void
tells_a_given_name_from_source(void **state)
{
	(void)state;
	static const char *const names[] = {
		"rules",          "views/index.html", "tenant 42 (rules)",
		"template:index", "my-plugin",        "<inline>",
		"returns",        "=a = 1",           "@f(1).lua"};
	static const char *const sources[] = {"",
					      "return 1234",
					      "  local pin",
					      "pin=1234",
					      "login(1234)",
					      "a . b : c (1234)",
					      "t[1](1234)",
					      "f'x'",
					      "f{1}",
					      "f[[x]]",
					      "(f)(1)",
					      "-- x",
					      "; f(1)",
					      "\xef\xbb\xbfreturn 1",
					      "f\n(1)",
					      "\33LJ\2",
					      "#!x"};
	for (size_t i = 0; i < lengthof(names); i++)
		assert_false(chunk_is_hidden(names[i]));
	for (size_t i = 0; i < lengthof(sources); i++)
		assert_true(chunk_is_hidden(sources[i]));
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(reads_each_way_to_define_a_function),
		cmocka_unit_test(
			lets_the_caller_choose_among_several_on_a_line),
		cmocka_unit_test(cuts_a_long_name),
		cmocka_unit_test(believes_a_newer_file_only_if_it_agrees),
		cmocka_unit_test(labels_chunks_as_lua_does),
		cmocka_unit_test(tells_a_given_name_from_source),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
