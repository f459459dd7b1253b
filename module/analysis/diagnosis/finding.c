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
file_of(const struct suspect *suspect)
{
	return profile_string(
		suspect->profile,
		profile_function(suspect->profile, suspect->function)->file);
}

/** Folded text knows only where a function is defined. */
static uint32_t
line_of(const struct suspect *suspect)
{
	return suspect->line != 0
		       ? suspect->line
		       : profile_function(suspect->profile, suspect->function)
				 ->first_line;
}

void
suspect_describe(const struct suspect *suspect, struct buffer *out)
{
	const struct profile *profile = suspect->profile;
	buffer_append(out, function_name(profile, suspect->function),
		      bare_name_length(profile, suspect->function));
	if (*file_of(suspect) != '\0')
		buffer_printf(out, " (%s:%u)", file_of(suspect),
			      line_of(suspect));
	if (suspect->callee != 0)
		buffer_printf(out, ", in its call of %s",
			      function_name(profile, suspect->callee));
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
	const struct suspect *suspect = &finding->suspect;
	struct buffer link = {0};
	buffer_printf(&link, "/#%s", evidence->views[finding->part]);
	if (finding->measure != MEASURE_TIME)
		buffer_printf(&link, "&measure=%s",
			      profile_measures[finding->measure].name);
	if (suspect->profile != NULL) {
		buffer_puts(&link, "&selected=");
		append_url_encoded(&link, function_name(suspect->profile,
							suspect->function));
	}
	return text_to_json(&link);
}

static json_t *
with_place(json_t *json, const struct suspect *suspect)
{
	const struct profile *profile = suspect->profile;
	bool has_file = profile != NULL && *file_of(suspect) != '\0';
	json = json_with(
		json, "function",
		profile != NULL
			? json_stringn(
				  function_name(profile, suspect->function),
				  bare_name_length(profile, suspect->function))
			: json_null());
	json = json_with(json, "file",
			 has_file ? json_string(file_of(suspect))
				  : json_null());
	return json_with(json, "line",
			 has_file ? json_integer(line_of(suspect))
				  : json_null());
}

/** What diagnosis_conclude() goes by, and then takes out. */
static json_t *
ranking_to_json(const struct finding *finding)
{
	const struct suspect *suspect = &finding->suspect;
	const struct profile *profile = suspect->profile;
	const char *unnamed = finding->thread != NULL ? finding->thread : "";
	return json_pack(
		"{s:f, s:i, s:i, s:b, s:o, s:s}", "gravity", finding->gravity,
		"precedence", finding->precedence, "activity",
		finding->activity, "is_background", finding->is_background,
		"function",
		json_clean_text(
			profile != NULL
				? function_name(profile, suspect->function)
				: unnamed),
		"caller",
		suspect->caller != 0 ? function_name(profile, suspect->caller)
				     : "");
}

void
inquiry_add(struct inquiry *inquiry, struct finding *finding)
{
	const struct evidence *evidence = inquiry->evidence;
	json_t *json =
		json_with(json_object(), "kind",
			  json_string(finding_kind_names[finding->kind]));
	json = json_with(json, "share",
			 json_real(round(10 * finding->share) / 10));
	json = with_place(json, &finding->suspect);
	json = json_with(json, "summary", text_to_json(&finding->summary));
	json = json_with(json, "advice", text_to_json(&finding->advice));
	json = json_with(json, "evidence", link_to_json(evidence, finding));
	if (finding->thread != NULL)
		json = json_with(json, "thread",
				 json_clean_text(finding->thread));
	json = json_with(
		json, "worker",
		json_integer(finding->worker != 0
				     ? finding->worker
				     : evidence->parts[PART_TIME].report.pid));
	inquiry->findings = json_with_item(
		inquiry->findings,
		json_with(json, "ranking", ranking_to_json(finding)));
}

void
inquiry_fail(struct inquiry *inquiry)
{
	json_decref(inquiry->findings);
	inquiry->findings = NULL;
}
