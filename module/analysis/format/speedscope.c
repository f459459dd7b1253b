/* Writes speedscope's file, with one sample for each stack. Any thread. */
#include "analysis/format/format.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "analysis/profile/aggregate.h"
#include "base/memory.h"
#include "base/text.h"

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

struct list {
	const struct profile *profile;
	struct buffer *out;
	/** Has room for the deepest stack. */
	uint32_t *path;
	uint64_t unit, count;
};

static void
put_weight(void *context, const struct aggregate *aggregate)
{
	struct list *list = context;
	buffer_puts(list->out, list->count++ > 0 ? "," : "");
	buffer_put_decimal(list->out, aggregate->count * list->unit);
}

static void
put_stack(void *context, const struct aggregate *aggregate)
{
	struct list *list = context;
	const struct profile *profile = list->profile;
	struct buffer *out = list->out;
	uint32_t id = aggregate->key.stack, *path = list->path;
	size_t depth = 0;
	for (; id != 0; id = profile_stack(profile, id)->caller)
		path[depth++] = profile_stack_function(profile, id) - 1;
	buffer_puts(out, list->count++ > 0 ? ",[" : "[");
	while (depth-- > 0) {
		buffer_put_decimal(out, path[depth]);
		buffer_putc(out, depth > 0 ? ',' : ']');
	}
}

/** speedscope knows time and bytes, so any other unit goes into the name. */
static void
put_name_and_unit(const struct report *report, struct buffer *out)
{
	struct sample_type type = report_sample_type(report);
	const char *name = type.name, *unit = type.unit;
	char both[sizeof(report->type) + sizeof(report->unit) + sizeof(" ()")];
	if (strcmp(report->unit, "bytes") == 0) {
		name = report->type;
		unit = "bytes";
	} else if (unit_in_ns(report->unit) != 0) {
		name = report->type;
	} else if (report_is_foreign(report)) {
		snprintf(both, sizeof(both), "%s (%s)", report->type,
			 report->unit);
		name = both;
		unit = "none";
	}
	buffer_puts(out, "\"name\":");
	text_append_json(out, name);
	buffer_printf(out, ",\"unit\":\"%s\"", unit);
}

void
speedscope_write(const struct profile *profile, struct buffer *out)
{
	const struct report *report = &profile->report;
	uint64_t unit = report_sample_type(report).weight;
	uint32_t *path = memory_new(profile->stacks.count + 1, sizeof(*path));
	out->failed |= path == NULL;
	buffer_puts(out, "{\"$schema\":\"https://www.speedscope.app/"
			 "file-format-schema.json\",\"exporter\":\"ljprof\","
			 "\"shared\":{\"frames\":[");
	put_frames(profile, out);
	buffer_puts(out, "]},\"profiles\":[{\"type\":\"sampled\",");
	put_name_and_unit(report, out);
	buffer_printf(
		out, ",\"startValue\":0,\"endValue\":%" PRIu64 ",\"samples\":[",
		profile_total(profile) * unit);
	struct list stacks = {profile, out, path, .unit = unit},
		    weights = stacks;
	aggregates_visit(profile, 0, put_stack, &stacks, &out->failed);
	buffer_puts(out, "],\"weights\":[");
	aggregates_visit(profile, 0, put_weight, &weights, &out->failed);
	buffer_puts(out, "]}]}\n");
	memory_free(path);
}
