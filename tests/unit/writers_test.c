/* Random profiles through the pprof and folded writers, and decoded here. */
#include "seeded.h"

#include <stdlib.h>
#include <string.h>

#include "analysis/format/format.h"
#include "pprof_fields.h"

enum { SAMPLES_MAX = 60, DEPTH_MAX = 8, INTERVAL_NS = 100000 };

/**
 * Sums of each count times a hash of its stack. Merging and reordering samples
 * keeps them; losing or changing one does not.
 */
struct digests {
	uint64_t pprof, folded;
};

static uint64_t
hash_text(uint64_t hash, const char *text)
{
	return hash_bytes(hash, text, strlen(text));
}

static uint64_t
hash_field(uint64_t hash, struct cursor file, struct cursor message,
	   unsigned number)
{
	struct cursor text = field(file, 6, field(message, number, 0).left);
	assert_non_null(text.next);
	return hash_bytes(hash, text.next, text.left);
}

static void
add_random_sample(struct profile *profile, uint64_t *seed,
		  struct digests *digests)
{
	/* As given, as kept, and as folded. */
	static const char *const names[][3] = {
		{"f", "f", "f"},
		{"a;b", "a;b", "a,b"},
		{"a,b", "a,b", "a,b"},
		{"g 12", "g 12", "g 12"},
		{"\n\xff", " \xef\xbf\xbd", " \xef\xbf\xbd"},
		{"vmstate", "vmstate", "vmstate"}};
	static const char *const files[] = {"", "a.c", "cpu"};
	struct profile_sample sample = {.state = draw(seed, VM_STATE_COUNT)};
	sample.count = 1 + draw(seed, draw(seed, 2) ? 3 : INT32_MAX);
	sample.trace = draw(seed, 2) * 65535;
	uint64_t by_lines = 0, by_names = 0;
	for (uint32_t left = 1 + draw(seed, DEPTH_MAX); left > 0; left--) {
		const char *const *name = names[draw(seed, lengthof(names))];
		const char *file = files[draw(seed, lengthof(files))];
		uint32_t line = draw(seed, 3) * 200;
		sample.stack = profile_add_call(
			profile, sample.stack,
			profile_add_function(profile, FUNCTION_NATIVE, name[0],
					     file, 0),
			line);
		by_lines = hash_mix(
			hash_text(hash_text(by_lines, name[1]), file), line);
		by_names = hash_text(by_names, name[2]);
	}
	profile_add_sample(profile, sample);
	by_lines = hash_text(by_lines, vm_state_name(sample.state));
	if (sample.trace != 0)
		by_lines = hash_text(by_lines, "65535");
	digests->pprof += by_lines * sample.count;
	digests->folded += by_names * sample.count;
}

static uint64_t
hash_pprof_sample(struct cursor file, struct cursor sample)
{
	uint64_t ids[DEPTH_MAX], hash = 0;
	size_t depth = 0;
	for (struct cursor list = field(sample, 1, 0); list.left > 0;) {
		assert_true(depth < DEPTH_MAX);
		ids[depth++] = cursor_varint(&list);
	}
	while (depth-- > 0) {
		struct cursor location = field(file, 4, ids[depth] - 1),
			      line = field(location, 4, 0);
		uint64_t function_id = field(line, 1, 0).left;
		struct cursor function = field(file, 5, function_id - 1);
		assert_int_equal(field(location, 1, 0).left, ids[depth]);
		assert_int_equal(field(function, 1, 0).left, function_id);
		hash = hash_field(hash, file, function, 2);
		hash = hash_field(hash, file, function, 4);
		hash = hash_mix(hash, field(line, 2, 0).left);
	}
	for (int i = 0; field(sample, 3, i).next != NULL; i++)
		hash = hash_field(hash, file, field(sample, 3, i), 2);
	return hash;
}

static uint64_t
digest_pprof(const struct buffer *compressed)
{
	struct cursor file = gunzip(compressed), sample;
	uint64_t digest = 0;
	for (int i = 0; (sample = field(file, 2, i)).next != NULL; i++) {
		struct cursor values = field(sample, 2, 0);
		uint64_t count = cursor_varint(&values);
		assert_int_equal(cursor_varint(&values), count * INTERVAL_NS);
		digest += hash_pprof_sample(file, sample) * count;
	}
	return digest;
}

static uint64_t
digest_folded(char *text)
{
	uint64_t digest = 0;
	while (text != NULL && *text != '\0') {
		char *line = strsep(&text, "\n"), *count = strrchr(line, ' ');
		assert_non_null(text);
		if (count == NULL)
			return 0;
		*count++ = '\0';
		uint64_t hash = 0;
		while (line != NULL)
			hash = hash_text(hash, strsep(&line, ";"));
		digest += hash * strtoull(count, NULL, 10);
	}
	return digest;
}

static struct buffer
written(const char *format, const struct profile *profile)
{
	struct buffer file = {0};
	struct error error;
	assert_int_equal(format_write(format_by_name(format, &error), profile,
				      &file, &error),
			 0);
	return file;
}

static void
random_profiles_decode_to_their_samples(void **state)
{
	(void)state;
	for (uint64_t seed = 0, round = 0; round < 100; round++) {
		struct profile profile;
		struct digests digests = {0};
		profile_create(&profile);
		profile.report.interval_ns = INTERVAL_NS;
		for (uint32_t i = 0; i < round % SAMPLES_MAX; i++)
			add_random_sample(&profile, &seed, &digests);
		struct buffer pprof = written("pprof", &profile),
			      folded = written("folded", &profile);
		assert_int_equal(digest_pprof(&pprof), digests.pprof);
		assert_int_equal(digest_folded(folded.data), digests.folded);
		buffer_destroy(&pprof);
		buffer_destroy(&folded);
		profile_destroy(&profile);
	}
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_profiles_decode_to_their_samples),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
