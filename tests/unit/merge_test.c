/* Profiles merge and filter to the right counts, and cross as pprof with
 * nothing lost. */
#include "analysis/format/format.h"
#include "analysis/format/read.h"
#include "analysis/profile/aggregate.h"
#include "analysis/profile/merge.h"
#include "base/clock.h"
#include "seeded.h"

static void
add(struct profile *profile, const char *name, const char *route,
    uint64_t count, uint32_t time_ms)
{
	uint32_t function =
		profile_add_function(profile, FUNCTION_LUA, name, "a.lua", 1);
	profile_add_sample(
		profile,
		(struct profile_sample){
			.stack = profile_add_call(profile, 0, function, 2),
			.labels = profile_add_label(profile, 0, "route", route),
			.count = count,
			.time_ms = time_ms});
	profile->report.samples += count;
}

static void
assert_folds_to(const struct profile *profile, const char *expected)
{
	struct buffer text = {0};
	folded_write(profile, &text);
	assert_string_equal(buffer_text(&text), expected);
	assert_int_equal(profile_total(profile),
			 profile->report.samples + profile->report.overruns);
	buffer_destroy(&text);
}

static void
parts_take_the_finer_interval_and_the_earlier_start(void **state)
{
	(void)state;
	struct profile coarse, fine, merged;
	struct error error;
	profile_create(&coarse);
	profile_create(&fine);
	profile_create(&merged);
	coarse.report = (struct report){.interval_ns = 10 * NS_PER_MS,
					.started_ns = 2 * NS_PER_SECOND};
	fine.report = (struct report){.interval_ns = 4 * NS_PER_MS,
				      .started_ns = NS_PER_SECOND};
	add(&coarse, "f", "a", 1, 8);
	add(&coarse, "f", "b", 3, 16);
	add(&fine, "g", "a", 7, 8);
	add(&fine, "f", "", 1, 8);
	assert_int_equal(
		profile_merge(&merged, &coarse,
			      (struct label_text){"worker", .value = "1"},
			      &error),
		0);
	assert_int_equal(
		profile_merge(&merged, &fine,
			      (struct label_text){"worker", .value = "2"},
			      &error),
		0);
	assert_int_equal(merged.report.interval_ns, 4 * NS_PER_MS);
	assert_folds_to(&merged, "f (a.lua:1) 11\ng (a.lua:1) 7\n");
	assert_int_equal(merged.samples[0].time_ms, 1008);
	assert_int_equal(merged.samples[2].time_ms, 8);

	fine.report.clock = PROFILE_CLOCK_WALL;
	assert_int_equal(
		profile_merge(&merged, &fine, (struct label_text){0}, &error),
		-1);
	profile_filter(&merged, (struct label_text){"worker", .value = "2"});
	assert_folds_to(&merged, "f (a.lua:1) 1\ng (a.lua:1) 7\n");
	profile_filter(&merged, (struct label_text){"route", .value = ""});
	assert_folds_to(&merged, "f (a.lua:1) 1\n");
	profile_destroy(&coarse);
	profile_destroy(&fine);
	profile_destroy(&merged);
}

/** No two samples are alike, so none are added up. */
static void
random_profile(struct profile *profile, uint64_t *seed)
{
	static const char *const texts[] = {"a", "b c", "\xc3\xa9", "trace",
					    ""};
	profile_create(profile);
	profile->report.interval_ns = 1 + draw(seed, 1000000);
	profile->report.measure = draw(seed, MEASURE_COUNT);
	profile->report.clock = profile->report.measure == MEASURE_TIME
					? draw(seed, PROFILE_CLOCK_COUNT)
					: PROFILE_CLOCK_CPU;
	for (uint32_t i = 0, count = 1 + draw(seed, 30); i < count; i++) {
		struct profile_sample sample = {
			.stack = profile_add_marker(profile, 0, "[GC]"),
			.time_ms = i,
			.count = 1 + draw(seed, 9),
			.trace = draw(seed, 3),
			.state = draw(seed, VM_STATE_COUNT)};
		for (uint32_t labels = draw(seed, 4); labels > 0; labels--)
			sample.labels = profile_add_label(
				profile, sample.labels, texts[draw(seed, 4)],
				texts[draw(seed, 5)]);
		if (profile->report.measure == MEASURE_TIME)
			profile_add_sample(profile, sample);
		else
			profile_add_memory(
				profile, sample,
				(struct profile_memory){
					draw(seed, 9),
					(uint64_t)draw(seed, 9) << 33,
					draw(seed, 9), draw(seed, 9)});
	}
}

static void
assert_same_labels(const struct profile *a, uint32_t a_set,
		   const struct profile *b, uint32_t b_set)
{
	for (; a_set != 0 && b_set != 0;
	     a_set = profile_label(a, a_set)->rest,
	     b_set = profile_label(b, b_set)->rest) {
		const struct profile_label *left = profile_label(a, a_set),
					   *right = profile_label(b, b_set);
		assert_string_equal(profile_string(a, left->key),
				    profile_string(b, right->key));
		assert_string_equal(profile_string(a, left->value),
				    profile_string(b, right->value));
	}
	assert_int_equal(a_set, b_set);
}

static void
timed_pprof_loses_nothing(void **state)
{
	(void)state;
	for (uint64_t round = 1; round <= 300; round++) {
		uint64_t seed = round;
		struct profile written, read;
		struct buffer file = {0};
		struct error error;
		random_profile(&written, &seed);
		pprof_write_timed(&written, &file);
		profile_create(&read);
		assert_int_equal(profile_read(file.data, file.size,
					      READ_SIZE_MAX, &read, &error),
				 0);
		assert_int_equal(read.report.measure, written.report.measure);
		assert_int_equal(read.report.clock, written.report.clock);
		assert_int_equal(read.sample_count, written.sample_count);
		for (uint32_t i = 0; i < read.sample_count; i++) {
			const struct profile_sample *a = &written.samples[i],
						    *b = &read.samples[i];
			assert_true(a->time_ms == b->time_ms &&
				    a->count == b->count &&
				    a->trace == b->trace &&
				    a->state == b->state);
			assert_same_labels(&written, a->labels, &read,
					   b->labels);
		}
		if (read.memory != NULL)
			assert_memory_equal(read.memory, written.memory,
					    read.sample_count *
						    sizeof(*read.memory));

		uint32_t limit = 1 + draw(&seed, 10);
		profile_thin(&read, limit, true);
		assert_true(read.sample_count <= limit);
		assert_int_equal(profile_total(&read), profile_total(&written));
		profile_destroy(&read);
		profile_destroy(&written);
		buffer_destroy(&file);
	}
}

static void
note_visit(void *context, const struct aggregate *aggregate)
{
	uint64_t *counts = context;
	assert_int_equal(counts[aggregate->key.stack], 0);
	counts[aggregate->key.stack] = aggregate->count;
}

static void
each_stack_of_a_large_profile_is_visited_once(void **state)
{
	(void)state;
	enum { STACKS = 2 * AGGREGATES_MAX, UNSAMPLED = 10000, ROUNDS = 3 };
	struct profile profile;
	profile_create(&profile);
	uint32_t function =
		profile_add_function(&profile, FUNCTION_LUA, "f", "a.lua", 1);
	for (uint32_t line = 1; line <= STACKS; line++)
		profile_add_call(&profile, 0, function, line);
	for (int round = 0; round < ROUNDS; round++) {
		for (uint32_t stack = STACKS; stack > UNSAMPLED; stack--)
			profile_add_sample(
				&profile,
				(struct profile_sample){stack, .count = stack});
	}
	static uint64_t counts[STACKS + 1];
	aggregates_visit(&profile, AGGREGATE_BY_STATES, note_visit, counts,
			 &profile.failed);
	assert_false(profile.failed);
	for (uint64_t stack = 0; stack <= STACKS; stack++)
		assert_int_equal(counts[stack],
				 stack > UNSAMPLED ? ROUNDS * stack : 0);
	profile_destroy(&profile);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			parts_take_the_finer_interval_and_the_earlier_start),
		cmocka_unit_test(timed_pprof_loses_nothing),
		cmocka_unit_test(each_stack_of_a_large_profile_is_visited_once),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
