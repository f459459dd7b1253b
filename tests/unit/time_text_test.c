/* Times, durations and small numbers as text. */
#include "seeded.h"

#include <stdlib.h>
#include <time.h>

#include "base/clock.h"
#include "base/json_text.h"
#include "base/options.h"
#include "base/text.h"
#include "base/util.h"

struct example {
	const char *text;
	int64_t ms;
};

static void
reads_durations(void **state)
{
	(void)state;
	static const struct example good[] = {
		{"10ms", 10},  {".5s", 500},     {"-1h30m", -5400000},
		{"2000us", 2}, {"1d", 86400000}, {"2min", 120000},
	};
	static const char *const bad[] = {"",     "-",   "10",     "s",
					  ".s",   "1m5", "1.2.3s", "1 s",
					  "--1s", "1M",  "999999d"};
	int64_t ns;
	for (size_t i = 0; i < lengthof(good); i++) {
		assert_true(duration_parse(good[i].text, &ns));
		assert_int_equal(ns, good[i].ms * NS_PER_MS);
	}
	for (size_t i = 0; i < lengthof(bad); i++)
		assert_false(duration_parse(bad[i], &ns));
}

static void
reads_times_across_a_change_of_clocks(void **state)
{
	(void)state;
	/* 10:00 UTC on 29 March 2026; the clocks went on at 01:00 UTC. */
	const int64_t now_ms = 1774778400000, minute = 60000, hour = 3600000;
	setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
	tzset();
	const struct example ago[] = {
		{"12:00", 0},
		{"11:59:59.75", 250},
		{"3:12", 8 * hour + 48 * minute},
		{"01:30", 9 * hour + 30 * minute},
		{"12:01", 23 * hour - minute},
		{"09:00Z", hour},
		{"2026-03-29T10:00:00Z", 0},
		{"2026-03-29t05:00:00-05:00", 0},
		{"2026-03-29T15:30:00+05:30", 0},
		{"2026-03-29T15:30:00 05:30", 0},
		{"2026-03-29 13:00", -hour},
		{"2026-03-29", 11 * hour},
	};
	static const char *const bad[] = {
		"",           "3",           "24:00",       "03:60",
		"03:1",       "03:12:",      "03:12:00.",   "03:12pm",
		"2026-02-30", "2026-13-01",  "2026-00-10",  "2026-03-00",
		"9999-01-01", "2026-03-29T", "03:12+25:00", "03:12Zulu"};
	int64_t ns;
	for (size_t i = 0; i < lengthof(ago); i++) {
		assert_true(time_parse(ago[i].text, now_ms * NS_PER_MS, &ns));
		assert_int_equal(now_ms - ns / NS_PER_MS, ago[i].ms);
	}
	for (size_t i = 0; i < lengthof(bad); i++)
		assert_false(time_parse(bad[i], now_ms * NS_PER_MS, &ns));
}

static void
options_take_units_and_bare_fractions(void **state)
{
	(void)state;
	static const char *const halves[] = {".5", "0.5", "500us", ".0005s"};
	for (size_t i = 0; i < lengthof(halves); i++) {
		json_t *values = json_pack("{ss}", "interval", halves[i]);
		struct error error;
		double ms = 0;
		assert_int_equal(option_duration((struct options){values, true},
						 "interval", NS_PER_MS, 0.1, 10,
						 &ms, &error),
				 0);
		assert_true(ms == 0.5);
		json_decref(values);
	}
}

static void
json_has_no_exponents(void **state)
{
	(void)state;
	json_t *value = json_pack("[sfsffi]", "\"1e-6\\", 5.568e-6, "<2e-7",
				  -1e-9, 0.25, 10);
	struct buffer out = {0};
	json_write(&out, value, JSON_COMPACT, true);
	assert_string_equal(buffer_text(&out),
			    "[\"\\\"1e-6\\\\\",0.000005568,\"\\u003c2e-7\","
			    "-0.000000001,0.25,10]");
	buffer_destroy(&out);
	json_decref(value);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(reads_durations),
		cmocka_unit_test(reads_times_across_a_change_of_clocks),
		cmocka_unit_test(options_take_units_and_bare_fractions),
		cmocka_unit_test(json_has_no_exponents),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
