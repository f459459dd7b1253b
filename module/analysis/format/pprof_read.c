/* Reads pprof's profile.proto, ours and others'. Any thread. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/format/pprof_reader.h"
#include "analysis/format/read.h"
#include "analysis/profile/infer.h"
#include "analysis/profile/jit_report.h"
#include "base/util.h"

/* A short file can name a long location many times; these bound the work. */
enum {
	CALLS_PER_BYTE_MAX = 16,
	CALLS_ALWAYS_ALLOWED = 1 << 20,
	SAMPLE_LABELS_MAX = 64
};

static void
reader_refuse(struct reader *reader, const char *reason)
{
	reader->is_sound |= reader->fault == NULL;
	reader_fail(reader, reason);
}

static void
add_entry(struct reader *reader, struct table *table, struct entry entry)
{
	uint32_t id = table_intern(table, &entry.id);
	reader->profile->failed |= id == 0;
	if (id != 0)
		*(struct entry *)table_row(table, id) = entry;
}

/** Fields come in any order, so each kind has a pass of its own. */
static void
read_each(struct reader *reader, uint64_t number,
	  void (*read)(struct reader *, struct cursor))
{
	struct cursor file = reader->file;
	struct field field;
	while (reader->fault == NULL && !reader->profile->failed &&
	       protobuf_find(&file, number, &field))
		read(reader, field.content);
	if (file.ended)
		reader_fail(reader, "it is cut short, or in some other format");
}

static void
read_string(struct reader *reader, struct cursor text)
{
	add_entry(reader, &reader->strings,
		  (struct entry){.id = reader->strings.count,
				 .value = profile_add_string(
					 reader->profile,
					 (const char *)text.next, text.left)});
}

static void
read_comment(struct reader *reader, struct cursor ids)
{
	while (ids.left > 0 && !ids.ended) {
		uint32_t text = find_entry(reader, &reader->strings,
					   cursor_varint(&ids))
					.value;
		report_warn(&reader->profile->report, "%s",
			    profile_string(reader->profile, text));
	}
}

static void
read_jit_report(struct reader *reader, struct cursor text)
{
	profile_take_jit_report(reader->profile, text.next, text.left);
}

static uint32_t
unnamed_function(struct reader *reader, uint64_t address)
{
	char name[24];
	snprintf(name, sizeof(name), "0x%" PRIx64, address);
	return profile_add_function(reader->profile, FUNCTION_NATIVE, name, "",
				    0);
}

static void
read_function(struct reader *reader, struct cursor message)
{
	uint32_t name = string_field(reader, message, FUNCTION_NAME);
	if (name == 0)
		name = string_field(reader, message, FUNCTION_SYSTEM_NAME);
	uint32_t line = protobuf_integer(message, FUNCTION_FIRST_LINE),
		 file = name != 0 ? string_field(reader, message, FUNCTION_FILE)
				  : 0;
	uint32_t function =
		name != 0 ? infer_function(reader->profile, name, file, line)
			  : unnamed_function(reader, 0);
	add_entry(reader, &reader->functions,
		  (struct entry){.id = protobuf_integer(message, FUNCTION_ID),
				 .value = function});
}

static void
read_location(struct reader *reader, struct cursor message)
{
	struct entry location = {.id = protobuf_integer(message, LOCATION_ID),
				 .value = reader->lines.size /
					  sizeof(struct profile_frame)};
	struct profile_frame frame = {0};
	struct field line;
	for (struct cursor rest = message;
	     protobuf_find(&rest, LOCATION_LINE, &line);
	     location.line_count++) {
		uint64_t id = protobuf_integer(line.content, LINE_FUNCTION);
		frame.function =
			find_entry(reader, &reader->functions, id).value;
		frame.line = protobuf_integer(line.content, LINE_NUMBER);
		buffer_append(&reader->lines, &frame, sizeof(frame));
	}
	if (location.line_count == 0) {
		frame.function = unnamed_function(
			reader, protobuf_integer(message, LOCATION_ADDRESS));
		buffer_append(&reader->lines, &frame, sizeof(frame));
		location.line_count = 1;
	}
	reader->profile->failed |= reader->lines.failed;
	add_entry(reader, &reader->locations, location);
}

/** Locations, and the lines in each, come innermost first. */
static uint32_t
build_stack(struct reader *reader)
{
	const uint32_t *rows = (const void *)reader->path.data;
	const struct profile_frame *lines = (const void *)reader->lines.data;
	uint32_t stack = 0;
	for (size_t i = reader->path.size / sizeof(*rows);
	     i-- > 0 && reader->fault == NULL;) {
		const struct entry *location =
			table_row(&reader->locations, rows[i]);
		reader->call_count += location->line_count;
		if (reader->call_count >
		    CALLS_ALWAYS_ALLOWED +
			    reader->file.left * CALLS_PER_BYTE_MAX)
			reader_fail(reader,
				    "its stacks have too many frames in all");
		for (uint32_t n = location->line_count; n-- > 0;) {
			struct profile_frame line = lines[location->value + n];
			stack = profile_add_call(reader->profile, stack,
						 line.function, line.line);
		}
	}
	return stack != 0 ? stack
			  : profile_add_marker(reader->profile, 0,
					       FRAME_NAME_TRUNCATED);
}

static void
read_path(struct reader *reader, struct cursor ids)
{
	while (ids.left > 0 && !ids.ended) {
		uint64_t id = cursor_varint(&ids);
		uint32_t row = table_find(&reader->locations, &id);
		if (row == 0)
			reader_fail(
				reader,
				"a sample refers to a location that it lacks");
		buffer_append(&reader->path, &row, sizeof(row));
	}
	reader->profile->failed |= reader->path.failed;
}

/** False unless the label stands for a field of the sample. */
static bool
read_field_label(const char *key, const char *text,
		 struct profile_sample *sample)
{
	char *end;
	unsigned long trace = strtoul(text, &end, 10);
	if (strcmp(key, LABEL_TRACE) == 0 && *end == '\0' &&
	    trace <= UINT16_MAX) {
		sample->trace = trace;
		return true;
	}
	for (int state = 0;
	     state < SAMPLE_STATE_COUNT && strcmp(key, LABEL_STATE) == 0;
	     state++) {
		if (strcmp(text, vm_state_name(state)) == 0) {
			sample->state = state;
			return true;
		}
	}
	return false;
}

/** Of numeric labels, only the time is kept. */
static void
read_label(struct reader *reader, struct cursor label,
	   struct profile_sample *sample)
{
	uint32_t key = string_field(reader, label, LABEL_KEY),
		 value = string_field(reader, label, LABEL_TEXT);
	const char *name = profile_string(reader->profile, key);
	if (value == 0 && strcmp(name, LABEL_TIME) == 0)
		sample->time_ms =
			MIN(protobuf_integer(label, LABEL_NUMBER), UINT32_MAX);
	else if (value != 0 &&
		 !read_field_label(name, profile_string(reader->profile, value),
				   sample))
		sample->labels = profile_link_label(reader->profile,
						    sample->labels, key, value);
}

static void
check_value(struct reader *reader, uint64_t value)
{
	const struct report *report = &reader->profile->report;
	uint64_t most = report_measure(report)->count_max;
	if (report_is_foreign(report))
		most = TOTAL_MAX - report->samples;
	if (value > INT64_MAX)
		reader_refuse(reader, "it has negative values, as the "
				      "difference of two profiles does");
	else if (value / reader->unit > most)
		reader_refuse(reader, "its values are too large");
}

static void
read_sample(struct reader *reader, struct cursor message)
{
	struct profile_sample sample = {.state = VM_STATE_COUNT};
	uint64_t value = 0, column = 0, first[MEMORY_TYPE_COUNT] = {0};
	int label_count = 0;
	buffer_truncate(&reader->path, 0);
	for (struct field field; protobuf_next(&message, &field);) {
		if (field.number == SAMPLE_LOCATIONS)
			read_path(reader, field.content);
		else if (field.number == SAMPLE_LABEL &&
			 label_count++ < SAMPLE_LABELS_MAX)
			read_label(reader, field.content, &sample);
		for (; field.number == SAMPLE_VALUES &&
		       field.content.left > 0 && !field.content.ended;
		     column++) {
			uint64_t next = cursor_varint(&field.content);
			value = column == reader->column ? next : value;
			if (column < MEMORY_TYPE_COUNT)
				first[column] = next;
		}
	}
	const struct report *report = &reader->profile->report;
	bool is_memory = report_measure(report)->is_memory;
	if (is_memory)
		value = first[0] | first[1] | growth_of(first[2]) |
			growth_of(first[3]);
	sample.count = value / reader->unit;
	if (message.ended || column <= reader->column)
		reader_fail(reader, "a sample is damaged");
	check_value(reader, value);
	/* The viewer's time strip needs an interval. */
	if (report_is_foreign(report) && unit_in_ns(report->unit) == 0)
		sample.time_ms = 0;
	sample.stack = build_stack(reader);
	if (reader->fault == NULL && is_memory)
		infer_memory(reader->profile, sample,
			     (struct profile_memory){first[0], first[1],
						     first[2], first[3]});
	else if (reader->fault == NULL)
		infer_sample(reader->profile, sample);
}

int
pprof_read(const void *bytes, size_t size, struct profile *profile,
	   struct error *error)
{
	struct table entries = TABLE_OF(uint64_t, struct entry);
	entries.budget = profile->stacks.budget;
	struct reader reader = {.file = {.next = bytes, .left = size},
				.profile = profile,
				.strings = entries,
				.functions = entries,
				.locations = entries,
				.unit = 1};
	read_each(&reader, PROFILE_STRING, read_string);
	pprof_read_types(&reader);
	read_each(&reader, PROFILE_COMMENT, read_comment);
	read_each(&reader, PROFILE_JIT_REPORT, read_jit_report);
	read_each(&reader, PROFILE_FUNCTION, read_function);
	read_each(&reader, PROFILE_LOCATION, read_location);
	read_each(&reader, PROFILE_SAMPLE, read_sample);
	struct report *report = &profile->report;
	struct cursor file = reader.file;
	report->started_ns =
		(int64_t)(protobuf_integer(file, PROFILE_TIME) & INT64_MAX);
	report->duration_ns =
		(int64_t)(protobuf_integer(file, PROFILE_DURATION) & INT64_MAX);
	table_clear(&reader.strings);
	table_clear(&reader.functions);
	table_clear(&reader.locations);
	buffer_destroy(&reader.lines);
	buffer_destroy(&reader.path);
	if (profile->failed)
		return error_out_of_memory(error);
	if (reader.is_sound)
		return error_set(error, EINVAL,
				 "this pprof file cannot be shown: %s",
				 reader.fault);
	if (reader.fault != NULL)
		return error_set(error, EINVAL,
				 "not folded text or a sysprof file, nor a "
				 "valid pprof file: %s",
				 reader.fault);
	return 0;
}
