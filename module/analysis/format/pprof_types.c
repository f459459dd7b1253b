/* Tells what the values of a pprof file mean. Any thread. */
#include <string.h>

#include "analysis/format/pprof_reader.h"
#include "analysis/profile/infer.h"

/** For a heap profile that tells no period: Go's default, and ours. */
enum { ASSUMED_BYTES_BETWEEN_SAMPLES = 512 << 10 };

static void
read_view(struct reader *reader)
{
	struct cursor file = reader->file;
	struct field view;
	if (!protobuf_find(&file, PROFILE_VIEW, &view))
		return;
	for (int row = 0; row < MEASURE_COUNT; row++) {
		const char *name = profile_measures[row].pprof_view;
		if (name != NULL && view.content.left == strlen(name) &&
		    memcmp(view.content.next, name, strlen(name)) == 0)
			reader->profile->report.measure = row;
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
	read_view(reader);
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
	if (strcmp(name, profile_clocks[*clock].name) != 0 || unit == 0 ||
	    period > COUNT_MAX / unit)
		return 0;
	return (int64_t)period * unit;
}

static bool
are_values_multiples(const struct reader *reader, uint64_t step)
{
	struct cursor file = reader->file;
	struct field sample, values;
	while (protobuf_find(&file, PROFILE_SAMPLE, &sample)) {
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

/** Only whole intervals of a clock are samples. Other values stay as given. */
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
	    strcmp(name, profile_clocks[clock].name) == 0 &&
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

void
pprof_read_types(struct reader *reader)
{
	if (!read_memory_types(reader))
		read_types(reader);
}
