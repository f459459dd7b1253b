/* Adds up equal samples. Any thread. */
#include "profile/tally.h"

#include <inttypes.h>
#include <stdlib.h>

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

static struct profile_sample
sample_of(struct tally_key key, uint64_t count)
{
	return (struct profile_sample){.stack = key.stack,
				       .time_ms = key.time_ms,
				       .count = count,
				       .labels = key.labels,
				       .trace = key.trace,
				       .state = key.state};
}

/**
 * As if the interval had been longer: a count is handed on until it fills a
 * stride.
 */
static void
thin_time(struct profile *profile, const struct table *tallies, uint32_t limit)
{
	uint64_t stride = profile_total(profile) / limit + 1, carried = 0;
	profile->sample_count = 0;
	for (uint32_t id = 1; id <= tallies->count; id++) {
		const struct tally *tally = table_row(tallies, id);
		carried += tally->count;
		uint64_t count = id == tallies->count
					 ? carried
					 : carried - carried % stride;
		carried -= count;
		if (count > 0)
			profile_add_sample(profile,
					   sample_of(tally->key, count));
	}
	report_warn(
		&profile->report,
		"there were too many distinct samples, so only one in %" PRIu64
		" was kept",
		stride);
}

static uint64_t
bytes_of(const struct memory_tally *tally)
{
	return tally->memory.allocated_bytes + tally->memory.live_bytes;
}

static int
compare_by_bytes(const void *left, const void *right)
{
	return (bytes_of(left) < bytes_of(right)) -
	       (bytes_of(left) > bytes_of(right));
}

/**
 * A client subtracts one profile from the next, so no bytes may move between
 * stacks.
 */
static void
thin_memory(struct profile *profile, struct table *tallies, uint32_t limit)
{
	qsort(tallies->rows, tallies->count, tallies->row_size,
	      compare_by_bytes);
	struct profile_memory rest = {0};
	profile->sample_count = 0;
	for (uint32_t id = 1; id <= tallies->count; id++) {
		const struct memory_tally *tally = table_row(tallies, id);
		if (id < limit)
			profile_add_memory(profile,
					   sample_of(tally->tally.key, 0),
					   tally->memory);
		else
			profile_memory_add(&rest, &tally->memory);
	}
	profile_add_memory(profile,
			   (struct profile_sample){
				   .stack = profile_add_marker(
					   profile, 0, FRAME_NAME_DROPPED)},
			   rest);
	report_warn(&profile->report,
		    "there were too many distinct samples, so the smallest "
		    "show as " FRAME_NAME_DROPPED);
}

void
profile_thin(struct profile *profile, uint32_t limit, bool keeps_times)
{
	if (profile->sample_count <= limit)
		return;
	struct table tallies = tally_samples(
		profile,
		TALLY_STATES | TALLY_LABELS | (keeps_times ? TALLY_TIMES : 0),
		&profile->failed);
	if (tallies.count > limit && profile->report.measure == MEASURE_TIME)
		thin_time(profile, &tallies, limit);
	else if (tallies.count > limit)
		thin_memory(profile, &tallies, limit);
	table_clear(&tallies);
}
