/* Writes speedscope's file, with one sample for each stack. Any thread. */
#include "format/format.h"

#include <inttypes.h>

#include "base/memory.h"
#include "base/text.h"
#include "profile/aggregate.h"

static void
put_frames(const struct profile *profile, struct buffer *out)
{
	for (uint32_t id = 1; id <= profile->functions.count; id++) {
		const struct profile_function *function =
			profile_function(profile, id);
		buffer_puts(out, id > 1 ? ",{\"name\":" : "{\"name\":");
		text_append_json(out, profile_string(profile, function->name));
		if (function->file != 0) {
			buffer_puts(out, ",\"file\":");
			text_append_json(
				out, profile_string(profile, function->file));
		}
		if (function->first_line != 0)
			buffer_printf(out, ",\"line\":%u",
				      function->first_line);
		buffer_putc(out, '}');
	}
}

/** `path` has room for the deepest stack. */
static void
put_stack(const struct profile *profile, uint32_t id, uint32_t *path,
	  struct buffer *out)
{
	size_t depth = 0;
	for (; id != 0; id = profile_stack(profile, id)->caller)
		path[depth++] = profile_stack_function(profile, id) - 1;
	buffer_putc(out, '[');
	while (depth-- > 0) {
		buffer_put_decimal(out, path[depth]);
		buffer_putc(out, depth > 0 ? ',' : ']');
	}
}

void
speedscope_write(const struct profile *profile, struct buffer *out)
{
	const struct report *report = &profile->report;
	bool is_time = report->measure == MEASURE_TIME;
	uint64_t unit = is_time ? report->interval_ns : 1;
	struct table aggregates = aggregate_samples(profile, 0, &out->failed);
	uint32_t *path = memory_new(profile->stacks.count + 1, sizeof(*path));
	out->failed |= path == NULL;
	buffer_puts(out, "{\"$schema\":\"https://www.speedscope.app/"
			 "file-format-schema.json\",\"exporter\":\"ljprof\","
			 "\"shared\":{\"frames\":[");
	put_frames(profile, out);
	buffer_printf(out,
		      "]},\"profiles\":[{\"type\":\"sampled\",\"name\":\"%s\","
		      "\"unit\":\"%s\",\"startValue\":0,\"endValue\":%" PRIu64
		      ",\"samples\":[",
		      is_time ? clock_names[report->clock]
			      : measure_names[report->measure],
		      is_time ? "nanoseconds" : "bytes",
		      profile_total(profile) * unit);
	for (uint32_t id = 1; id <= aggregates.count && path != NULL; id++) {
		const struct aggregate *aggregate = table_row(&aggregates, id);
		buffer_puts(out, id > 1 ? "," : "");
		put_stack(profile, aggregate->key.stack, path, out);
	}
	buffer_puts(out, "],\"weights\":[");
	for (uint32_t id = 1; id <= aggregates.count; id++) {
		const struct aggregate *aggregate = table_row(&aggregates, id);
		buffer_puts(out, id > 1 ? "," : "");
		buffer_put_decimal(out, aggregate->count * unit);
	}
	buffer_puts(out, "]}]}\n");
	memory_free(path);
	table_clear(&aggregates);
}
