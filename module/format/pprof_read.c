/* Reads pprof's profile.proto, ours and others'. Any thread. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/util.h"
#include "format/protobuf.h"
#include "format/read.h"
#include "os/worker.h"
#include "profile/infer.h"
#include "profile/jit_report.h"

/* A short file can name a long location many times; these bound the work. */
enum {
	CALLS_PER_BYTE_MAX = 16,
	CALLS_ALWAYS_ALLOWED = 1 << 20,
	SAMPLE_LABELS_MAX = 64
};

/** For a heap profile that tells no period: Go's default, and ours. */
enum { ASSUMED_BYTES_BETWEEN_SAMPLES = 512 << 10 };

/** A string, function or location of the file, by its id there. */
struct entry {
	uint64_t id;
	/** The profile's string or function, or the first of the lines. */
	uint32_t value;
	uint32_t line_count;
};

struct reader {
	struct cursor file;
	struct profile *profile;
	struct table strings, functions, locations;
	/** Arrays of struct profile_frame, and of one sample's locations. */
	struct buffer lines, path;
	/**
	 * Which of a sample's values is read, and how much of it is one count.
	 */
	uint64_t column, unit;
	uint64_t call_count;
	/** The first thing found wrong, or NULL. */
	const char *fault;
	/** The file is valid, and `fault` says why we cannot show it. */
	bool is_sound;
};

static void
reader_fail(struct reader *reader, const char *fault)
{
	if (reader->fault == NULL)
		reader->fault = fault;
}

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

static struct entry
find_entry(struct reader *reader, const struct table *table, uint64_t id)
{
	uint32_t row = table_find(table, &id);
	if (row != 0)
		return *(const struct entry *)table_row(table, row);
	reader_fail(
		reader,
		"it refers to a string, function or location that it lacks");
	return (struct entry){0};
}

static uint32_t
string_field(struct reader *reader, struct cursor message, uint64_t number)
{
	return find_entry(reader, &reader->strings,
			  protobuf_integer(message, number))
		.value;
}

static const char *
text_field(struct reader *reader, struct cursor message, uint64_t number)
{
	return profile_string(reader->profile,
			      string_field(reader, message, number));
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
	uint32_t function =
		name == 0
			? unnamed_function(reader, 0)
			: infer_function(
				  reader->profile, name,
				  string_field(reader, message, FUNCTION_FILE),
				  protobuf_integer(message,
						   FUNCTION_FIRST_LINE));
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
	uint64_t most = report->measure == MEASURE_TIME ? COUNT_MAX : BYTES_MAX;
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
	bool is_memory = report->measure != MEASURE_TIME;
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
	worker_yield_at(reader->profile->sample_count);
	sample.stack = build_stack(reader);
	if (reader->fault == NULL && is_memory)
		infer_memory(reader->profile, sample,
			     (struct profile_memory){first[0], first[1],
						     first[2], first[3]});
	else if (reader->fault == NULL)
		infer_sample(reader->profile, sample);
}

static void
read_view(struct reader *reader, struct cursor name)
{
	for (int view = MEASURE_NATIVE; view < MEASURE_COUNT; view++) {
		if (name.left == strlen(measure_names[view]) &&
		    memcmp(name.next, measure_names[view], name.left) == 0)
			reader->profile->report.measure = view;
	}
}

/** False unless the file has Go's four types for memory. */
static bool
read_memory_types(struct reader *reader)
{
	struct cursor file = reader->file;
	struct field type;
	for (int i = 0; i < MEMORY_TYPE_COUNT; i++) {
		if (!protobuf_find(&file, PROFILE_SAMPLE_TYPE, &type) ||
		    strcmp(text_field(reader, type.content, VALUE_TYPE_NAME),
			   memory_types[i]) != 0)
			return false;
	}
	struct report *report = &reader->profile->report;
	report->measure =
		strcmp(text_field(reader, reader->file, PROFILE_DEFAULT_TYPE),
		       memory_types[MEMORY_TYPE_ALLOCATED]) == 0
			? MEASURE_ALLOCATED
			: MEASURE_LIVE;
	read_each(reader, PROFILE_VIEW, read_view);
	uint64_t period = protobuf_integer(reader->file, PROFILE_PERIOD);
	report->interval_ns = period - 1 < COUNT_MAX
				      ? (int64_t)period
				      : ASSUMED_BYTES_BETWEEN_SAMPLES;
	reader->column = MEMORY_TYPE_LIVE;
	return true;
}

/** Takes the default type, or else the last one, as pprof does. */
static struct cursor
choose_type(struct reader *reader)
{
	uint32_t wanted =
		string_field(reader, reader->file, PROFILE_DEFAULT_TYPE);
	struct cursor file = reader->file, chosen = {0};
	struct field type;
	uint64_t count = 0;
	while (protobuf_find(&file, PROFILE_SAMPLE_TYPE, &type)) {
		reader->column = count++;
		chosen = type.content;
		if (wanted != 0 &&
		    string_field(reader, chosen, VALUE_TYPE_NAME) == wanted)
			break;
	}
	if (count == 0)
		reader_fail(reader, "it has no sample types");
	return chosen;
}

/** The interval of one of our clocks, which is named. 0 for any other. */
static int64_t
read_period(struct reader *reader, enum profile_clock *clock)
{
	struct cursor file = reader->file;
	struct field type;
	if (!protobuf_find(&file, PROFILE_PERIOD_TYPE, &type))
		return 0;
	const char *name = text_field(reader, type.content, VALUE_TYPE_NAME);
	int64_t unit =
		unit_in_ns(text_field(reader, type.content, VALUE_TYPE_UNIT));
	uint64_t period = protobuf_integer(reader->file, PROFILE_PERIOD);
	*clock = clock_by_name(name);
	if (strcmp(name, clock_names[*clock]) != 0 || unit == 0 ||
	    period > COUNT_MAX / unit)
		return 0;
	return (int64_t)period * unit;
}

static bool
are_values_multiples(const struct reader *reader, uint64_t step)
{
	struct cursor file = reader->file;
	struct field sample, values;
	for (size_t i = 0; protobuf_find(&file, PROFILE_SAMPLE, &sample); i++) {
		worker_yield_at(i);
		uint64_t column = 0;
		while (protobuf_find(&sample.content, SAMPLE_VALUES, &values)) {
			while (values.content.left > 0 &&
			       !values.content.ended) {
				uint64_t value = cursor_varint(&values.content);
				if (column++ == reader->column &&
				    value % step != 0)
					return false;
			}
		}
	}
	return true;
}

/** Only whole intervals of a clock are samples. Other values stay as they are.
 */
static void
read_types(struct reader *reader)
{
	struct report *report = &reader->profile->report;
	struct cursor type = choose_type(reader);
	const char *name = text_field(reader, type, VALUE_TYPE_NAME),
		   *unit = text_field(reader, type, VALUE_TYPE_UNIT);
	enum profile_clock clock = PROFILE_CLOCK_CPU;
	int64_t interval_ns = read_period(reader, &clock),
		unit_ns = unit_in_ns(unit);
	bool is_sampled = interval_ns != 0 && unit_ns == 0 &&
			  strcmp(name, "samples") == 0;
	if (interval_ns != 0 && unit_ns != 0 && interval_ns % unit_ns == 0 &&
	    strcmp(name, clock_names[clock]) == 0 &&
	    are_values_multiples(reader, interval_ns / unit_ns)) {
		reader->unit = interval_ns / unit_ns;
		is_sampled = true;
	}
	if (is_sampled) {
		report->interval_ns = interval_ns;
		report->clock = clock;
	} else {
		infer_foreign_type(report, name, unit);
	}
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
	if (!read_memory_types(&reader))
		read_types(&reader);
	read_each(&reader, PROFILE_COMMENT, read_comment);
	read_each(&reader, PROFILE_JIT_REPORT, read_jit_report);
	read_each(&reader, PROFILE_FUNCTION, read_function);
	read_each(&reader, PROFILE_LOCATION, read_location);
	read_each(&reader, PROFILE_SAMPLE, read_sample);
	struct report *report = &profile->report;
	report->started_ns =
		(int64_t)(protobuf_integer(reader.file, PROFILE_TIME) &
			  INT64_MAX);
	report->duration_ns =
		(int64_t)(protobuf_integer(reader.file, PROFILE_DURATION) &
			  INT64_MAX);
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
