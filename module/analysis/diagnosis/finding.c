/* Turns a finding into JSON. Any thread. */
#include "analysis/diagnosis/finding.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/json_text.h"

int
bare_name_length(const struct profile *profile, uint32_t function)
{
	const struct profile_function *row =
		profile_function(profile, function);
	int length = (int)strlen(profile_string(profile, row->name));
	return row->kind != FUNCTION_LUA
		       ? length
		       : length - snprintf(NULL, 0, " (%s:%u)",
					   profile_string(profile, row->file),
					   row->first_line);
}

static const char *
file_of(const struct hotspot *hotspot)
{
	return profile_string(
		hotspot->profile,
		profile_function(hotspot->profile, hotspot->function)->file);
}

/** Folded text knows only where a function is defined. */
static uint32_t
line_of(const struct hotspot *hotspot)
{
	return hotspot->line != 0
		       ? hotspot->line
		       : profile_function(hotspot->profile, hotspot->function)
				 ->first_line;
}

void
hotspot_describe(const struct hotspot *hotspot, struct buffer *out)
{
	const struct profile *profile = hotspot->profile;
	buffer_append(out, function_name(profile, hotspot->function),
		      bare_name_length(profile, hotspot->function));
	if (*file_of(hotspot) != '\0')
		buffer_printf(out, " (%s:%u)", file_of(hotspot),
			      line_of(hotspot));
	if (hotspot->callee != 0)
		buffer_printf(out, ", in its call of %s",
			      function_name(profile, hotspot->callee));
}

static void
append_url_encoded(struct buffer *out, const char *text)
{
	for (; *text != '\0'; text++) {
		bool is_plain = (*text >= '.' && *text <= ':') ||
				(*text >= 'A' && *text <= 'Z') ||
				(*text >= 'a' && *text <= 'z') ||
				*text == '_' || *text == '-';
		if (is_plain)
			buffer_putc(out, *text);
		else
			buffer_printf(out, "%%%02X", (unsigned char)*text);
	}
}

/** Takes over the buffer. */
static json_t *
text_to_json(struct buffer *text)
{
	json_t *json = text->failed ? NULL : json_clean_text(buffer_text(text));
	buffer_destroy(text);
	return json;
}

static json_t *
link_to_json(const struct evidence *evidence, const struct finding *finding)
{
	const struct hotspot *hotspot = &finding->hotspot;
	struct buffer link = {0};
	buffer_printf(&link, "/#%s", evidence->views[finding->part]);
	if (finding->measure != MEASURE_TIME)
		buffer_printf(&link, "&measure=%s",
			      profile_measures[finding->measure].name);
	if (hotspot->profile != NULL) {
		buffer_puts(&link, "&selected=");
		append_url_encoded(&link, function_name(hotspot->profile,
							hotspot->function));
	}
	return text_to_json(&link);
}

static json_t *
with_place(json_t *json, const struct hotspot *hotspot)
{
	const struct profile *profile = hotspot->profile;
	bool has_file = profile != NULL && *file_of(hotspot) != '\0';
	json = json_with(
		json, "function",
		profile != NULL
			? json_stringn(
				  function_name(profile, hotspot->function),
				  bare_name_length(profile, hotspot->function))
			: json_null());
	json = json_with(json, "file",
			 has_file ? json_string(file_of(hotspot))
				  : json_null());
	return json_with(json, "line",
			 has_file ? json_integer(line_of(hotspot))
				  : json_null());
}

/** What diagnosis_conclude() goes by, and then takes out. */
static json_t *
ranking_to_json(const struct finding *finding)
{
	const struct hotspot *hotspot = &finding->hotspot;
	const struct profile *profile = hotspot->profile;
	const char *name = finding->thread != NULL ? finding->thread : "";
	if (profile != NULL)
		name = function_name(profile, hotspot->function);
	return json_pack(
		"{s:f, s:i, s:i, s:b, s:o, s:s}", "gravity", finding->severity,
		"precedence", finding->precedence, "activity",
		finding->activity, "is_background", finding->is_background,
		"function", json_clean_text(name), "caller",
		hotspot->caller != 0 ? function_name(profile, hotspot->caller)
				     : "");
}

void
diagnosis_add(struct diagnosis *diagnosis, struct finding *finding)
{
	const struct evidence *evidence = diagnosis->evidence;
	json_t *json = json_pack("{s:s, s:f}", "kind",
				 finding_kind_names[finding->kind], "share",
				 round(10 * finding->share) / 10);
	json = with_place(json, &finding->hotspot);
	json = json_with(json, "summary", text_to_json(&finding->summary));
	json = json_with(json, "advice", text_to_json(&finding->advice));
	json = json_with(json, "evidence", link_to_json(evidence, finding));
	if (finding->thread != NULL)
		json = json_with(json, "thread",
				 json_clean_text(finding->thread));
	int pid = evidence->parts[PART_TIME].report.pid;
	json = json_with(
		json, "worker",
		json_integer(finding->worker != 0 ? finding->worker : pid));
	diagnosis->findings = json_with_item(
		diagnosis->findings,
		json_with(json, "ranking", ranking_to_json(finding)));
}

void
diagnosis_fail(struct diagnosis *diagnosis)
{
	json_decref(diagnosis->findings);
	diagnosis->findings = NULL;
}
