/* The cleaning of users' text, with jansson as the judge of UTF-8. */
#include "seeded.h"

#include <jansson.h>
#include <string.h>

#include "base/text.h"

#define BAD "\xef\xbf\xbd"

static void
replaces_what_cannot_be_shown(void **state)
{
	(void)state;
	static const char *const cases[][2] = {
		{"", ""},
		{"a\tb\r\n\x7f", "a b   "},
		{"\xc2\x80\xe2\x82\xac\xf4\x8f\xbf\xbd",
		 "\xc2\x80\xe2\x82\xac\xf4\x8f\xbf\xbd"},
		{"stray \x80\xff", "stray " BAD BAD},
		{"cut \xe2\x82", "cut " BAD BAD},
		{"overlong \xc0\xaf", "overlong " BAD BAD},
		{"surrogate \xed\xa0\x80", "surrogate " BAD BAD BAD},
		{"not in XML \xef\xbf\xbf", "not in XML " BAD BAD BAD},
		{"too high \xf4\x90\x80\x80", "too high " BAD BAD BAD BAD},
	};
	for (size_t i = 0; i < lengthof(cases); i++) {
		struct buffer text = {0};
		text_append_clean(&text, cases[i][0], strlen(cases[i][0]));
		assert_string_equal(buffer_text(&text), cases[i][1]);
		buffer_destroy(&text);
	}
}

static void
any_bytes_survive_json_once_clean(void **state)
{
	(void)state;
	static const char edges[] = "\0\n\"\\<a\x80\x8f\x90\x9f\xa0\xbf"
				    "\xc1\xc2\xe0\xed\xef\xf0\xf4\xf5";
	for (uint64_t seed = 0, round = 0; round < 20000; round++) {
		char bytes[8];
		for (size_t i = 0; i < sizeof(bytes); i++)
			bytes[i] = edges[draw(&seed, sizeof(edges) - 1)];
		struct buffer clean = {0}, quoted = {0};
		text_append_clean(&clean, bytes, draw(&seed, sizeof(bytes)));
		assert_int_equal(strlen(buffer_text(&clean)), clean.size);
		text_append_json(&quoted, buffer_text(&clean));
		assert_null(strchr(quoted.data, '<'));
		json_t *parsed = json_loads(quoted.data, JSON_DECODE_ANY, NULL);
		assert_non_null(parsed);
		assert_string_equal(json_string_value(parsed),
				    buffer_text(&clean));
		json_decref(parsed);
		buffer_destroy(&clean);
		buffer_destroy(&quoted);
	}
}

static void
finds_both_ends(void **state)
{
	(void)state;
	assert_true(text_starts_with("a.pb.gz", "a.p"));
	assert_false(text_starts_with("a", "a.p"));
	assert_true(text_ends_with("a.pb.gz", ".gz"));
	assert_false(text_ends_with("gz", ".gz"));
	assert_string_equal(text_basename("/usr/lib/a.so"), "a.so");
	assert_string_equal(text_basename("a.so"), "a.so");
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(replaces_what_cannot_be_shown),
		cmocka_unit_test(any_bytes_survive_json_once_clean),
		cmocka_unit_test(finds_both_ends),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
