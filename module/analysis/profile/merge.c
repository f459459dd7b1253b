/* Merges and filters profiles. Any thread. */
#include "analysis/profile/merge.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "analysis/profile/infer.h"
#include "analysis/profile/jit_report.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/util.h"

/** By the ids of a part, those in the merged profile. */
struct id_map {
	uint32_t *functions, *stacks, *labels;
};

static uint32_t
copy_string(struct profile *profile, const struct profile *part, uint32_t id)
{
	const char *text = profile_string(part, id);
	return profile_add_string(profile, text, strlen(text));
}

static void
map_stacks(struct profile *profile, const struct profile *part,
	   const struct id_map *map)
{
	for (uint32_t id = 1; id <= part->functions.count && !profile->failed;
	     id++) {
		struct profile_function function = *profile_function(part, id);
		function.name = copy_string(profile, part, function.name);
		function.file = copy_string(profile, part, function.file);
		map->functions[id] =
			table_intern(&profile->functions, &function);
		profile->failed |= map->functions[id] == 0;
	}
	/* Thinning leaves stacks behind that no sample has. */
	for (uint32_t i = 0; i < part->sample_count; i++)
		map->stacks[part->samples[i].stack] = 1;
	for (uint32_t id = part->stacks.count; id > 0; id--)
		map->stacks[profile_stack(part, id)->caller] |= map->stacks[id];
	map->stacks[0] = 0;
	for (uint32_t id = 1; id <= part->stacks.count; id++) {
		if (map->stacks[id] == 0)
			continue;
		const struct profile_stack *stack = profile_stack(part, id);
		const struct profile_frame *frame =
			profile_frame(part, stack->frame);
		map->stacks[id] = profile_add_call(
			profile, map->stacks[stack->caller],
			map->functions[frame->function], frame->line);
	}
}

static void
map_labels(struct profile *profile, const struct profile *part,
	   struct label_text tag, const struct id_map *map)
{
	if (tag.key != NULL)
		map->labels[0] =
			profile_add_label(profile, 0, tag.key, tag.value);
	for (uint32_t id = 1; id <= part->labels.count; id++) {
		const struct profile_label *label = profile_label(part, id);
		const char *key = profile_string(part, label->key);
		map->labels[id] = map->labels[label->rest];
		if (tag.key == NULL || tag.is_default ||
		    strcmp(key, tag.key) != 0)
			map->labels[id] = profile_add_label(
				profile, map->labels[id], key,
				profile_string(part, label->value));
	}
}

/** Brings the samples from `first` on to the merged interval and start. */
static void
adapt(struct profile *profile, uint32_t first, uint32_t end,
      const struct report *was, bool has_times)
{
	struct report *report = &profile->report;
	int64_t delay_ms = has_times ? MAX(was->started_ns - report->started_ns,
					   0) / NS_PER_MS
				     : 0;
	double ratio = (double)report_sample_type(was).weight /
		       (double)report_sample_type(report).weight;
	if (delay_ms == 0 && ratio == 1)
		return;
	double carried = 0.5;
	for (uint32_t i = first; i < end; i++) {
		struct profile_sample *sample = &profile->samples[i];
		sample->time_ms = MIN(sample->time_ms + delay_ms, UINT32_MAX);
		carried += (double)sample->count * ratio;
		report->overruns += (uint64_t)carried - sample->count;
		sample->count = (uint64_t)carried;
		carried -= (double)sample->count;
	}
}

static bool
has_times(const struct profile *profile)
{
	for (uint32_t i = 0; i < profile->sample_count; i++) {
		if (profile->samples[i].time_ms != 0)
			return true;
	}
	return false;
}

/** Profiles merge if this is the same. Units of time convert. */
struct description {
	char text[128];
};

static struct description
describe_measure(const struct report *report)
{
	struct description is;
	struct sample_type type = report_sample_type(report);
	if (report_is_foreign(report) && unit_in_ns(report->unit) == 0)
		snprintf(is.text, sizeof(is.text), "%s (%s)", report->type,
			 report->unit);
	else if (report_is_foreign(report) &&
		 strcmp(report->type, type.name) != 0)
		snprintf(is.text, sizeof(is.text), "%s (time)", report->type);
	else
		snprintf(is.text, sizeof(is.text), "%s", type.title);
	return is;
}

static void
copy_samples(struct profile *profile, const struct profile *part,
	     const struct id_map *map)
{
	for (uint32_t i = 0; i < part->sample_count; i++) {
		struct profile_sample sample = part->samples[i];
		sample.stack = map->stacks[sample.stack];
		sample.labels = map->labels[sample.labels];
		if (!report_measure(&part->report)->is_memory)
			profile_add_sample(profile, sample);
		else
			profile_add_memory(profile, sample, part->memory[i]);
	}
}

int
profile_merge(struct profile *profile, const struct profile *part,
	      struct label_text tag, struct error *error)
{
	struct report *report = &profile->report, before = *report;
	bool is_first = before.interval_ns == 0;
	struct description ours = describe_measure(report),
			   theirs = describe_measure(&part->report);
	if (!is_first && strcmp(ours.text, theirs.text) != 0)
		return error_set(
			error, EINVAL,
			"a profile of %s cannot be merged with one of %s",
			theirs.text, ours.text);
	uint32_t first = profile->sample_count;
	bool had_times = has_times(profile);
	if (is_first)
		*report = part->report;
	else
		report_merge(report, &part->report);
	if (part->report.interval_ns < report->interval_ns) {
		report->interval_ns = part->report.interval_ns;
		memcpy(report->type, part->report.type, sizeof(report->type));
		memcpy(report->unit, part->report.unit, sizeof(report->unit));
	}
	struct id_map map = {
		memory_new(part->functions.count + 1, sizeof(uint32_t)),
		memory_new(part->stacks.count + 1, sizeof(uint32_t)),
		memory_new(part->labels.count + 1, sizeof(uint32_t))};
	if (map.functions == NULL || map.stacks == NULL || map.labels == NULL ||
	    part->failed) {
		profile->failed = true;
	} else {
		map_stacks(profile, part, &map);
		map_labels(profile, part, tag, &map);
		copy_samples(profile, part, &map);
		adapt(profile, 0, first, &before, had_times);
		adapt(profile, first, profile->sample_count, &part->report,
		      has_times(part));
	}
	if (part->jit != NULL && !jit_report_merge(&profile->jit, part->jit))
		profile->failed = true;
	memory_free(map.functions);
	memory_free(map.stacks);
	memory_free(map.labels);
	return profile->failed ? error_out_of_memory(error) : 0;
}

/** Empty if the set lacks the key. */
static const char *
label_value(const struct profile *profile, uint32_t set, const char *key)
{
	while (set != 0) {
		const struct profile_label *label = profile_label(profile, set);
		if (strcmp(profile_string(profile, label->key), key) == 0)
			return profile_string(profile, label->value);
		set = label->rest;
	}
	return "";
}

static void
warn_of_no_match(struct profile *profile, struct label_text wanted)
{
	/* Keys are few, so a list is searched fast enough. */
	enum { SHOWN_MAX = 8 };
	uint32_t keys[SHOWN_MAX], key_count = 0;
	struct buffer list = {0};
	bool has_key = false;
	for (uint32_t id = 1; id <= profile->labels.count; id++) {
		uint32_t key = profile_label(profile, id)->key, at = 0;
		has_key |=
			strcmp(profile_string(profile, key), wanted.key) == 0;
		while (at < key_count && keys[at] != key)
			at++;
		if (at < key_count || key_count == SHOWN_MAX)
			continue;
		keys[key_count++] = key;
		buffer_printf(&list, "%s%.30s", at > 0 ? ", " : "",
			      profile_string(profile, key));
	}
	if (!has_key)
		report_warn(&profile->report,
			    "no sample has a label '%.60s'; %s%s", wanted.key,
			    key_count > 0 ? "the keys are "
					  : "there are no labels",
			    buffer_text(&list));
	else if (profile->sample_count == 0)
		report_warn(&profile->report,
			    "no sample has the label '%.60s:%.128s'",
			    wanted.key, wanted.value);
	buffer_destroy(&list);
}

void
profile_filter(struct profile *profile, struct label_text label)
{
	if (label.key == NULL || profile->failed)
		return;
	struct report *report = &profile->report;
	report_clear_counters(report);
	uint32_t count = profile->sample_count;
	profile->sample_count = 0;
	/* The samples are added again, over themselves. */
	for (uint32_t i = 0; i < count; i++) {
		struct profile_sample sample = profile->samples[i];
		const char *value =
			label_value(profile, sample.labels, label.key);
		if (strcmp(value, label.value) != 0)
			continue;
		if (!report_measure(report)->is_memory)
			infer_sample(profile, sample);
		else
			infer_memory(profile, sample, profile->memory[i]);
	}
	warn_of_no_match(profile, label);
}

void
profile_cut(struct profile *profile, int64_t from_ns, int64_t to_ns)
{
	struct report *report = &profile->report;
	int64_t from_ms = MAX(from_ns - report->started_ns, 0) / NS_PER_MS,
		length_ns =
			MIN(to_ns - report->started_ns, report->duration_ns) -
			from_ms * NS_PER_MS;
	bool keeps_end = to_ns - report->started_ns >= report->duration_ns;
	if (from_ms == 0 && keeps_end)
		return;
	length_ns = MAX(length_ns, 0);
	report_set_duration(report, length_ns);
	report->started_ns += from_ms * NS_PER_MS;
	report_clear_counters(report);
	uint32_t count = profile->sample_count;
	profile->sample_count = 0;
	for (uint32_t i = 0; i < count; i++) {
		struct profile_sample sample = profile->samples[i];
		int64_t time_ms = sample.time_ms - from_ms;
		sample.time_ms = time_ms;
		if (time_ms >= 0 &&
		    (keeps_end || time_ms < length_ns / NS_PER_MS))
			infer_sample(profile, sample);
	}
	report->cpu_ns = (int64_t)(report->samples - report->blocked -
				   report->idle - report->parked) *
			 report->interval_ns;
}

void
profile_rebase(struct profile *profile, int64_t started_ns, uint32_t step_ms)
{
	struct report *report = &profile->report;
	int64_t delay_ns = MAX(report->started_ns - started_ns, 0);
	for (uint32_t i = 0; i < profile->sample_count; i++) {
		uint32_t time_ms =
			MIN(profile->samples[i].time_ms + delay_ns / NS_PER_MS,
			    UINT32_MAX);
		profile->samples[i].time_ms = time_ms - time_ms % step_ms;
	}
	report->started_ns -= delay_ns;
	report->duration_ns += delay_ns;
}
