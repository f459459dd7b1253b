/* Adds up equal samples. Any thread. */
#include "profile/tally.h"

#include <inttypes.h>

static struct tally_key
key_of(const struct profile_sample *sample, unsigned distinctions)
{
	struct tally_key key = {.stack = sample->stack};
	if ((distinctions & TALLY_STATES) != 0) {
		key.trace = sample->trace;
		key.state = sample->state;
	}
	if ((distinctions & TALLY_LABELS) != 0)
		key.labels = sample->labels;
	if ((distinctions & TALLY_TIMES) != 0)
		key.time_ms = sample->time_ms;
	return key;
}

struct table
tally_samples(const struct profile *profile, unsigned distinctions,
	      bool *failed)
{
	bool is_memory = profile->report.measure != MEASURE_TIME;
	struct table tallies =
		is_memory ? TABLE_OF(struct tally_key, struct memory_tally)
			  : TABLE_OF(struct tally_key, struct tally);
	for (uint32_t i = 0; i < profile->sample_count; i++) {
		const struct profile_sample *sample = &profile->samples[i];
		if (sample->count == 0 && !is_memory)
			continue;
		struct tally_key key = key_of(sample, distinctions);
		uint32_t id = table_intern(&tallies, &key);
		if (id == 0) {
			*failed = true;
			break;
		}
		struct tally *tally = table_row(&tallies, id);
		tally->count += sample->count;
		if (is_memory)
			profile_memory_add(
				&((struct memory_tally *)tally)->memory,
				&profile->memory[i]);
	}
	return tallies;
}

void
profile_thin(struct profile *profile, uint32_t limit, bool keeps_times)
{
	struct table tallies = tally_samples(
		profile,
		TALLY_STATES | TALLY_LABELS | (keeps_times ? TALLY_TIMES : 0),
		&profile->failed);
	uint64_t total = profile_total(profile), stride = total / limit + 1,
		 carried = 0;
	if (tallies.count > limit && profile->report.measure == MEASURE_TIME) {
		profile->sample_count = 0;
		for (uint32_t id = 1; id <= tallies.count; id++) {
			const struct tally *tally = table_row(&tallies, id);
			carried += tally->count;
			uint64_t count = id == tallies.count
						 ? carried
						 : carried - carried % stride;
			carried -= count;
			if (count > 0)
				profile_add_sample(
					profile,
					(struct profile_sample){
						.stack = tally->key.stack,
						.time_ms = tally->key.time_ms,
						.count = count,
						.labels = tally->key.labels,
						.trace = tally->key.trace,
						.state = tally->key.state});
		}
		report_warn(&profile->report,
			    "only one in %" PRIu64
			    " samples was kept, to stay within max_samples",
			    stride);
	}
	table_clear(&tallies);
}
