/* Writes pprof's profile.proto, gzipped. Any thread. */
#include "analysis/format/format.h"

#include <stdio.h>
#include <string.h>

#include "analysis/format/gzip.h"
#include "analysis/format/pprof_layout.h"
#include "analysis/profile/aggregate.h"
#include "analysis/profile/jit_report.h"
#include "base/json_text.h"
#include "base/util.h"

enum { ONLY_MAPPING = 1 };

#define ADDRESS_END (UINT64_C(1) << 48)

struct pprof {
	const struct profile *profile;
	/** Strings of the file's own, numbered after the profile's. */
	struct profile words;
	/** The file, a message in it, and a message in that one. */
	struct buffer *file, outer, inner;
};

static void
put_number(struct buffer *out, int field, uint64_t number)
{
	if (number == 0)
		return;
	buffer_putc(out, field << WIRE_TYPE_BITS | WIRE_VARINT);
	buffer_put_varint(out, number);
}

static void
put_bytes(struct buffer *out, int field, const char *bytes, size_t size)
{
	buffer_put_varint(out, field << WIRE_TYPE_BITS | WIRE_BYTES);
	buffer_put_varint(out, size);
	buffer_append(out, bytes, size);
}

/** Leaves `message` empty for the next one. */
static void
put_message(struct buffer *out, int field, struct buffer *message)
{
	put_bytes(out, field, message->data, message->size);
	out->failed |= message->failed;
	buffer_truncate(message, 0);
}

static uint32_t
word(struct pprof *pprof, const char *text)
{
	return pprof->profile->strings.count +
	       profile_add_string(&pprof->words, text, strlen(text));
}

static void
put_value_type(struct pprof *pprof, int field, const char *name,
	       const char *unit)
{
	put_number(&pprof->outer, VALUE_TYPE_NAME, word(pprof, name));
	put_number(&pprof->outer, VALUE_TYPE_UNIT, word(pprof, unit));
	put_message(pprof->file, field, &pprof->outer);
}

static void
put_memory_types(struct pprof *pprof)
{
	for (int i = 0; i < MEMORY_TYPE_COUNT; i++)
		put_value_type(pprof, PROFILE_SAMPLE_TYPE, memory_types[i],
			       i % 2 == 0 ? "count" : "bytes");
	put_value_type(pprof, PROFILE_PERIOD_TYPE, "space", "bytes");
	const struct measure_facts *measure =
		report_measure(&pprof->profile->report);
	if (measure->pprof_view != NULL)
		put_bytes(pprof->file, PROFILE_VIEW, measure->pprof_view,
			  strlen(measure->pprof_view));
	put_number(pprof->file, PROFILE_DEFAULT_TYPE,
		   word(pprof, memory_types[measure->type]));
}

static void
put_settings(struct pprof *pprof)
{
	const struct report *report = &pprof->profile->report;
	const char *clock = profile_clocks[report->clock].name;
	const char *unit = "nanoseconds";
	if (report_is_foreign(report)) {
		put_value_type(pprof, PROFILE_SAMPLE_TYPE, report->type,
			       report->unit);
	} else if (!report_measure(report)->is_memory) {
		put_value_type(pprof, PROFILE_SAMPLE_TYPE, "samples", "count");
		put_value_type(pprof, PROFILE_SAMPLE_TYPE, clock, unit);
		put_value_type(pprof, PROFILE_PERIOD_TYPE, clock, unit);
	} else {
		put_memory_types(pprof);
	}
	if (!report_is_foreign(report))
		put_number(pprof->file, PROFILE_PERIOD, report->interval_ns);
	put_number(pprof->file, PROFILE_TIME, report->started_ns);
	put_number(pprof->file, PROFILE_DURATION, report->duration_ns);
	for (int i = 0; i < report->warning_count; i++)
		put_number(pprof->file, PROFILE_COMMENT,
			   word(pprof, report->warnings[i]));
}

static void
put_label(struct pprof *pprof, uint32_t key, uint32_t text)
{
	put_number(&pprof->inner, LABEL_KEY, key);
	put_number(&pprof->inner, LABEL_TEXT, text);
	put_message(&pprof->outer, SAMPLE_LABEL, &pprof->inner);
}

static void
put_labels(struct pprof *pprof, struct aggregate_key key)
{
	put_label(pprof, word(pprof, LABEL_STATE),
		  word(pprof, vm_state_name(key.state)));
	if (key.trace != 0) {
		/* As text: pprof would scale a number and give it a unit. */
		char number[sizeof("65535")];
		snprintf(number, sizeof(number), "%u", key.trace);
		put_label(pprof, word(pprof, LABEL_TRACE), word(pprof, number));
	}
	for (uint32_t id = key.labels; id != 0;) {
		const struct profile_label *label =
			profile_label(pprof->profile, id);
		put_label(pprof, label->key, label->value);
		id = label->rest;
	}
	if (key.time_ms == 0)
		return;
	put_number(&pprof->inner, LABEL_KEY, word(pprof, LABEL_TIME));
	put_number(&pprof->inner, LABEL_NUMBER, key.time_ms);
	put_number(&pprof->inner, LABEL_UNIT, word(pprof, "milliseconds"));
	put_message(&pprof->outer, SAMPLE_LABEL, &pprof->inner);
}

static void
put_values(struct pprof *pprof, const struct aggregate *aggregate)
{
	const struct report *report = &pprof->profile->report;
	if (report_is_foreign(report)) {
		buffer_put_varint(&pprof->inner, aggregate->count);
	} else if (!report_measure(report)->is_memory) {
		buffer_put_varint(&pprof->inner, aggregate->count);
		buffer_put_varint(&pprof->inner,
				  aggregate->count * report->interval_ns);
	} else {
		const struct profile_memory *memory =
			&((const struct memory_aggregate *)aggregate)->memory;
		buffer_put_varint(&pprof->inner, memory->allocated_objects);
		buffer_put_varint(&pprof->inner, memory->allocated_bytes);
		buffer_put_varint(&pprof->inner, memory->live_objects);
		buffer_put_varint(&pprof->inner, memory->live_bytes);
	}
	put_message(&pprof->outer, SAMPLE_VALUES, &pprof->inner);
}

static void
put_sample(void *context, const struct aggregate *aggregate)
{
	struct pprof *pprof = context;
	const struct profile *profile = pprof->profile;
	for (uint32_t id = aggregate->key.stack; id != 0;
	     id = profile_stack(profile, id)->caller)
		buffer_put_varint(&pprof->inner,
				  profile_stack(profile, id)->frame);
	put_message(&pprof->outer, SAMPLE_LOCATIONS, &pprof->inner);
	put_values(pprof, aggregate);
	put_labels(pprof, aggregate->key);
	put_message(pprof->file, PROFILE_SAMPLE, &pprof->outer);
}

/** It claims to be fully named, so that no client looks for binaries. */
static void
put_mapping(struct pprof *pprof)
{
	put_number(&pprof->outer, MAPPING_ID, ONLY_MAPPING);
	put_number(&pprof->outer, MAPPING_END, ADDRESS_END);
	put_number(&pprof->outer, MAPPING_FILE, word(pprof, "LuaJIT"));
	put_number(&pprof->outer, MAPPING_HAS_FUNCTIONS, true);
	put_number(&pprof->outer, MAPPING_HAS_FILES, true);
	put_number(&pprof->outer, MAPPING_HAS_LINES, true);
	put_number(&pprof->outer, MAPPING_HAS_INLINE_FRAMES, true);
	put_message(pprof->file, PROFILE_MAPPING, &pprof->outer);
}

/**
 * Grafana Alloy matches the stacks of two scrapes by their addresses alone, so
 * each place in the source has one of its own, and always the same.
 */
static uint64_t
address_of(const struct profile *profile, const struct profile_frame *frame)
{
	const struct profile_function *function =
		profile_function(profile, frame->function);
	const char *name = profile_string(profile, function->name),
		   *file = profile_string(profile, function->file);
	uint64_t hash = hash_mix(function->first_line, frame->line);
	hash = hash_bytes(hash_bytes(hash, name, strlen(name)), file,
			  strlen(file));
	return 1 + hash % (ADDRESS_END - 1);
}

static void
put_location(struct pprof *pprof, uint32_t id)
{
	const struct profile_frame *frame = profile_frame(pprof->profile, id);
	put_number(&pprof->outer, LOCATION_ID, id);
	put_number(&pprof->outer, LOCATION_MAPPING, ONLY_MAPPING);
	put_number(&pprof->outer, LOCATION_ADDRESS,
		   address_of(pprof->profile, frame));
	put_number(&pprof->inner, LINE_FUNCTION, frame->function);
	put_number(&pprof->inner, LINE_NUMBER, frame->line);
	put_message(&pprof->outer, LOCATION_LINE, &pprof->inner);
	put_message(pprof->file, PROFILE_LOCATION, &pprof->outer);
}

/** With a system name, pprof would strip `(file:line)` as C++ parameters. */
static void
put_function(struct pprof *pprof, uint32_t id)
{
	const struct profile_function *function =
		profile_function(pprof->profile, id);
	put_number(&pprof->outer, FUNCTION_ID, id);
	put_number(&pprof->outer, FUNCTION_NAME, function->name);
	put_number(&pprof->outer, FUNCTION_FILE, function->file);
	put_number(&pprof->outer, FUNCTION_FIRST_LINE, function->first_line);
	put_message(pprof->file, PROFILE_FUNCTION, &pprof->outer);
}

static void
put_strings(struct buffer *file, const struct profile *owner, uint32_t first)
{
	for (uint32_t id = first; id <= owner->strings.count; id++) {
		const char *text = profile_string(owner, id);
		put_bytes(file, PROFILE_STRING, text, strlen(text));
	}
	file->failed |= owner->failed;
}

/** Takes over the value. */
static void
put_json(struct pprof *pprof, int field, json_t *json)
{
	json_write(&pprof->outer, json, JSON_COMPACT, false);
	json_decref(json);
	put_message(pprof->file, field, &pprof->outer);
}

static void
write_file(const struct profile *profile, bool keeps_times, struct buffer *out)
{
	unsigned distinctions = AGGREGATE_BY_STATES | AGGREGATE_BY_LABELS |
				(keeps_times ? AGGREGATE_BY_TIMES : 0);
	struct gzip gzip;
	gzip_begin(&gzip, out);
	struct pprof pprof = {profile, .file = &gzip.plain};
	profile_create(&pprof.words);
	if (profile->notes != NULL)
		put_json(&pprof, PROFILE_NOTES, json_incref(profile->notes));
	put_settings(&pprof);
	aggregates_visit(profile, distinctions, put_sample, &pprof,
			 &pprof.file->failed);
	put_mapping(&pprof);
	if (profile->jit != NULL)
		put_json(&pprof, PROFILE_JIT_REPORT,
			 jit_report_to_json(profile->jit));
	for (uint32_t id = 1; id <= profile->frames.count; id++)
		put_location(&pprof, id);
	for (uint32_t id = 1; id <= profile->functions.count; id++)
		put_function(&pprof, id);
	put_strings(pprof.file, profile, 0);
	put_strings(pprof.file, &pprof.words, 1);
	gzip_end(&gzip);
	profile_destroy(&pprof.words);

	buffer_destroy(&pprof.outer);
	buffer_destroy(&pprof.inner);
}

void
pprof_write(const struct profile *profile, struct buffer *out)
{
	write_file(profile, false, out);
}

void
pprof_write_timed(const struct profile *profile, struct buffer *out)
{
	write_file(profile, true, out);
}
