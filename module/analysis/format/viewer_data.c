/* Writes a profile as JSON for the viewer, alone or inside it. Any thread. */
#include "analysis/format/format.h"

#include <string.h>

#include "analysis/format/columns.h"
#include "analysis/profile/jit_report.h"
#include "base/clock.h"
#include "base/json_text.h"
#include "base/text.h"

struct writer {
	struct buffer *out;
	/** The one that is open, or NULL. */
	const char *table;
};

static void
write_column(void *context, const struct column *column)
{
	struct writer *writer = context;
	struct buffer *out = writer->out;
	if (writer->table != NULL && strcmp(writer->table, column->table) == 0)
		buffer_putc(out, ',');
	else
		buffer_printf(out, "%s,\"%s\":{",
			      writer->table != NULL ? "}" : "", column->table);
	writer->table = column->table;
	buffer_printf(out, "\"%s\":[", column->name);
	for (uint32_t id = 0; id <= column->count; id++) {
		buffer_put_decimal(out, column_value(column, id));
		buffer_putc(out, id < column->count ? ',' : ']');
	}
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
	if (!columns_visit(profile, write_column, &(struct writer){.out = out}))
		out->failed = true;
	buffer_puts(out, "}}");
}

void
html_write(const struct profile *profile, struct buffer *out)
{
	buffer_puts(out, (const char *)html_page_head);
	buffer_puts(out, "<script id=\"embedded\" type=\"application/json\">");
	viewer_data_write(profile, out);
	buffer_puts(out, "</script>\n</body>\n</html>\n");
}
