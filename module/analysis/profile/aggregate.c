/* Adds up equal samples. Any thread. */
#include "analysis/profile/aggregate.h"

#include <inttypes.h>

#include "base/memory.h"
#include "base/sort.h"
#include "base/util.h"

/** The table for so many stacks stays in the processor's cache. */
enum { STACKS_PER_BIN = 4096, PREFETCH_DISTANCE = 16 };

static struct aggregate_key
key_of(const struct profile_sample *sample, unsigned distinctions)
{
	struct aggregate_key key = {.stack = sample->stack};
	if ((distinctions & AGGREGATE_BY_STATES) != 0) {
		key.trace = sample->trace;
		key.state = sample->state;
	}
	if ((distinctions & AGGREGATE_BY_LABELS) != 0)
		key.labels = sample->labels;
	if ((distinctions & AGGREGATE_BY_TIMES) != 0)
		key.time_ms = sample->time_ms;
	return key;
}

/** `order` has the indices of the samples, or is NULL for their own order. */
static struct table
aggregate_range(const struct profile *profile, unsigned distinctions,
		const uint32_t *order, uint32_t *next, uint32_t end,
		bool *failed)
{
	bool is_memory = report_measure(&profile->report)->is_memory;
	struct table aggregates =
		is_memory ? TABLE_OF(struct aggregate_key,
				     struct memory_aggregate)
			  : TABLE_OF(struct aggregate_key, struct aggregate);
	while (*next < end &&
	       (is_memory || aggregates.count < AGGREGATES_MAX)) {
		uint32_t at = (*next)++, i = order != NULL ? order[at] : at;
		if (order != NULL && end - at > PREFETCH_DISTANCE)
			__builtin_prefetch(profile->samples +
					   order[at + PREFETCH_DISTANCE]);
		const struct profile_sample *sample = &profile->samples[i];
		if (sample->count == 0 && !is_memory)
			continue;
		struct aggregate_key key = key_of(sample, distinctions);
		uint32_t id = table_intern(&aggregates, &key);
		if (id == 0) {
			*failed = true;
			*next = end;
			break;
		}
		struct aggregate *aggregate = table_row(&aggregates, id);
		aggregate->count += sample->count;
		if (is_memory)
			profile_memory_add(
				&((struct memory_aggregate *)aggregate)->memory,
				&profile->memory[i]);
	}
	return aggregates;
}

struct table
aggregate_samples(const struct profile *profile, unsigned distinctions,
		  uint32_t *next, bool *failed)
{
	return aggregate_range(profile, distinctions, NULL, next,
			       profile->sample_count, failed);
}

/**
 * Sorts the indices of the samples into bins by their stacks. The end of each
 * bin follows them in the same block. NULL for no memory.
 */
static uint32_t *
sort_into_bins(const struct profile *profile, uint32_t bin_count)
{
	uint32_t count = profile->sample_count,
		 *order = memory_new((size_t)count + bin_count + 1,
				     sizeof(*order));
	if (order == NULL)
		return NULL;
	uint32_t *places = order + count;
	for (uint32_t i = 0; i < count; i++)
		places[profile->samples[i].stack / STACKS_PER_BIN + 1]++;
	for (uint32_t bin = 1; bin < bin_count; bin++)
		places[bin] += places[bin - 1];
	for (uint32_t i = 0; i < count; i++)
		order[places[profile->samples[i].stack / STACKS_PER_BIN]++] = i;
	return order;
}

void
aggregates_visit(const struct profile *profile, unsigned distinctions,
		 aggregate_visitor *visit, void *context, bool *failed)
{
	uint32_t count = profile->sample_count, bin = 0, *order = NULL;
	/* Otherwise equal samples are together, or one table is enough. */
	if (count > AGGREGATES_MAX &&
	    (distinctions & AGGREGATE_BY_TIMES) == 0) {
		order = sort_into_bins(
			profile, profile->stacks.count / STACKS_PER_BIN + 1);
		*failed |= order == NULL;
	}
	for (uint32_t next = 0; next < count && !*failed;) {
		while (order != NULL && order[count + bin] == next)
			bin++;
		struct table aggregates = aggregate_range(
			profile, distinctions, order, &next,
			order != NULL ? order[count + bin] : count, failed);
		for (uint32_t id = 1; id <= aggregates.count && !*failed; id++)
			visit(context, table_row(&aggregates, id));
		table_clear(&aggregates);
	}
	memory_free(order);
}

static struct profile_sample
sample_of(struct aggregate_key key, uint64_t count)
{
	return (struct profile_sample){.stack = key.stack,
				       .time_ms = key.time_ms,
				       .count = count,
				       .labels = key.labels,
				       .trace = key.trace,
				       .state = key.state};
}

/** As with a longer interval: a count is handed on until it fills a stride. */
static void
thin_time(struct profile *profile, uint32_t limit)
{
	uint64_t stride = profile_total(profile) / MAX(limit, 1) + 1,
		 carried = 0;
	uint32_t end = profile->sample_count;
	profile->sample_count = 0;
	for (uint32_t i = 0; i < end; i++) {
		struct profile_sample sample = profile->samples[i];
		carried += sample.count;
		sample.count =
			i + 1 == end ? carried : carried - carried % stride;
		carried -= sample.count;
		if (sample.count > 0)
			profile_add_sample(profile, sample);
	}
	report_warn(
		&profile->report,
		"there were too many distinct samples, so only one in %" PRIu64
		" was kept",
		stride);
}

static uint64_t
bytes_of(const struct memory_aggregate *aggregate)
{
	return aggregate->memory.allocated_bytes +
	       growth_of(aggregate->memory.live_bytes);
}

static int
compare_by_bytes(const void *left, const void *right)
{
	return (bytes_of(left) < bytes_of(right)) -
	       (bytes_of(left) > bytes_of(right));
}

/** Clients subtract one profile from the next, so no bytes may change stack. */
static void
thin_memory(struct profile *profile, struct table *aggregates, uint32_t limit)
{
	sort(aggregates->rows, aggregates->count, aggregates->row_size,
	     compare_by_bytes);
	struct profile_memory rest = {0};
	profile->sample_count = 0;
	for (uint32_t id = 1; id <= aggregates->count; id++) {
		const struct memory_aggregate *aggregate =
			table_row(aggregates, id);
		if (id < limit)
			profile_add_memory(
				profile, sample_of(aggregate->aggregate.key, 0),
				aggregate->memory);
		else
			profile_memory_add(&rest, &aggregate->memory);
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

/** Each aggregate is written over samples that have been read. */
static void
merge_equal(struct profile *profile, unsigned distinctions)
{
	uint32_t kept = 0;
	for (uint32_t next = 0; next < profile->sample_count;) {
		struct table aggregates = aggregate_samples(
			profile, distinctions, &next, &profile->failed);
		for (uint32_t id = 1; id <= aggregates.count; id++) {
			const struct aggregate *aggregate =
				table_row(&aggregates, id);
			profile->samples[kept++] =
				sample_of(aggregate->key, aggregate->count);
		}
		table_clear(&aggregates);
	}
	profile->sample_count = kept;
}

void
profile_thin(struct profile *profile, uint32_t limit, bool keeps_times)
{
	if (profile->sample_count <= limit)
		return;
	unsigned distinctions = AGGREGATE_BY_STATES | AGGREGATE_BY_LABELS |
				(keeps_times ? AGGREGATE_BY_TIMES : 0);
	if (!report_measure(&profile->report)->is_memory) {
		merge_equal(profile, distinctions);
		if (profile->sample_count > limit)
			thin_time(profile, limit);
		return;
	}
	struct table aggregates = aggregate_samples(
		profile, distinctions, &(uint32_t){0}, &profile->failed);
	if (aggregates.count > limit)
		thin_memory(profile, &aggregates, limit);
	table_clear(&aggregates);
}
