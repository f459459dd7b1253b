/* Writes a profile as JSON for the viewer, alone or inside it. Any thread. */
#include "analysis/format/html.h"

#include "analysis/profile/jit_report.h"
#include "base/clock.h"
#include "base/json_text.h"
#include "base/text.h"

/** An unsigned member of a row. */
struct column {
	const char *name;
	size_t offset, size;
};

#define COLUMN(type, member)                                                   \
	{                                                                      \
		.name = #member, .offset = offsetof(struct type, member),      \
		.size = sizeof(((struct type *)NULL)->member)                  \
	}

/* A NULL name ends each list. */

static const struct column function_columns[] = {
	COLUMN(profile_function, name),
	COLUMN(profile_function, file),
	COLUMN(profile_function, first_line),
	COLUMN(profile_function, kind),
	{0},
};

static const struct column frame_columns[] = {
	COLUMN(profile_frame, function),
	COLUMN(profile_frame, line),
	{0},
};

static const struct column stack_columns[] = {
	COLUMN(profile_stack, caller),
	COLUMN(profile_stack, frame),
	{0},
};

static const struct column sample_columns[] = {
	COLUMN(profile_sample, stack),
	COLUMN(profile_sample, time_ms),
	COLUMN(profile_sample, count),
	COLUMN(profile_sample, trace),
	COLUMN(profile_sample, state),
	COLUMN(profile_sample, labels),
	{0},
};

static const struct column label_columns[] = {
	COLUMN(profile_label, rest),
	COLUMN(profile_label, key),
	COLUMN(profile_label, value),
	{0},
};

static const struct column memory_columns[] = {
	COLUMN(profile_memory, allocated_bytes),
	COLUMN(profile_memory, live_bytes),
	{0},
};

static uint64_t
column_value(const struct column *column, const char *row)
{
	const void *value = row + column->offset;
	switch (column->size) {
	case sizeof(uint8_t):
		return *(const uint8_t *)value;
	case sizeof(uint16_t):
		return *(const uint16_t *)value;
	case sizeof(uint64_t):
		return growth_of(*(const uint64_t *)value);
	default:
		return *(const uint32_t *)value;
	}
}

/** Each column opens with a zero, so that an id is an index. */
static void
write_rows(struct buffer *out, const char *name, const struct column *columns,
	   const void *rows, size_t row_size, uint32_t row_count)
{
	buffer_printf(out, ",\"%s\":{", name);
	for (const struct column *column = columns; column->name != NULL;
	     column++) {
		buffer_printf(out, "%s\"%s\":[0", column == columns ? "" : ",",
			      column->name);
		for (size_t i = 0; i < row_count; i++) {
			const char *row = (const char *)rows + i * row_size;
			buffer_putc(out, ',');
			buffer_put_decimal(out, column_value(column, row));
		}
		buffer_putc(out, ']');
	}
	buffer_putc(out, '}');
}

static void
write_table(struct buffer *out, const char *name, const struct column *columns,
	    const struct table *table)
{
	write_rows(out, name, columns, table->rows, table->row_size,
		   table->count);
}

static void
write_strings(struct buffer *out, const struct profile *profile)
{
	buffer_puts(out, ",\"strings\":[\"\"");
	for (uint32_t id = 1; id <= profile->strings.count; id++) {
		buffer_putc(out, ',');
		text_append_json(out, profile_string(profile, id));
	}
	buffer_putc(out, ']');
}

static void
write_source(struct buffer *out, const struct profile *profile)
{
	buffer_printf(out, ",\"has_changed_source\":%s",
		      profile->has_changed_source ? "true" : "false");
	if (profile->line_texts == NULL)
		return;
	buffer_puts(out, ",\"line_texts\":[0");
	for (uint32_t id = 1; id <= profile->frames.count; id++) {
		buffer_putc(out, ',');
		buffer_put_decimal(out, profile->line_texts[id]);
	}
	buffer_putc(out, ']');
}

/** Takes over the value. */
static void
write_json(struct buffer *out, const char *lead, json_t *json)
{
	buffer_puts(out, lead);
	json_write(out, json, JSON_COMPACT, true);
	json_decref(json);
}

void
viewer_data_write(const struct profile *profile, struct buffer *out)
{
	buffer_putc(out, '{');
	write_json(out, "\"report\":", report_to_json(&profile->report));
	if (profile->jit != NULL)
		write_json(out, ",\"jit\":", jit_report_to_json(profile->jit));
	buffer_printf(out, ",\"started_ms\":%lld",
		      (long long)(profile->report.started_ns / NS_PER_MS));
	write_strings(out, profile);
	write_source(out, profile);
	write_table(out, "functions", function_columns, &profile->functions);
	write_table(out, "frames", frame_columns, &profile->frames);
	write_table(out, "stacks", stack_columns, &profile->stacks);
	write_table(out, "labels", label_columns, &profile->labels);
	if (report_measure(&profile->report)->is_memory)
		write_rows(out, "memory", memory_columns, profile->memory,
			   sizeof(*profile->memory), profile->sample_count);
	write_rows(out, "samples", sample_columns, profile->samples,
		   sizeof(*profile->samples), profile->sample_count);
	buffer_putc(out, '}');
}

void
html_write(const struct profile *profile, struct buffer *out)
{
	buffer_puts(out, (const char *)html_page_head);
	buffer_puts(out, "<script id=\"embedded\" type=\"application/json\">");
	viewer_data_write(profile, out);
	buffer_puts(out, "</script>\n</body>\n</html>\n");
}
