/* Orders, merges, writes and reads the compiler's report. Any thread. */
#include "analysis/profile/jit_report.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/json_text.h"
#include "base/memory.h"
#include "base/util.h"

/** Bounds the numbers of a file, so that no sum of them overflows. */
#define NUMBER_MAX 1e12

static const char *const state_names[JIT_STATE_COUNT] = {
	"off", "blacklisted", "aborting", "stitched"};

static bool
is_same_site(const struct jit_site *a, const struct jit_site *b)
{
	bool is_either_unknown = a->at_file[0] == '\0' || b->at_file[0] == '\0';
	return a->line == b->line && strcmp(a->file, b->file) == 0 &&
	       strcmp(a->function, b->function) == 0 &&
	       (a->state == JIT_STITCHED) == (b->state == JIT_STITCHED) &&
	       (is_either_unknown || strcmp(a->reason, b->reason) == 0);
}

static bool
is_costlier(const struct jit_site *a, const struct jit_site *b)
{
	return a->seconds != b->seconds ? a->seconds > b->seconds
					: a->aborts > b->aborts;
}

void
jit_report_add_site(struct jit_report *report, const struct jit_site *site)
{
	struct jit_site *sites = report->sites, added = *site;
	int place = 0;
	while (place < report->site_count && !is_same_site(&sites[place], site))
		place++;
	if (place < report->site_count) {
		const struct jit_site *known = &sites[place];
		if (known->at_file[0] != '\0')
			added = *known;
		added.state = MIN(known->state, site->state);
		added.aborts = known->aborts + site->aborts;
		added.seconds = known->seconds + site->seconds;
	} else if (place < JIT_SITES_MAX) {
		report->site_count++;
	} else if (!is_costlier(site, &sites[--place])) {
		return;
	}
	for (; place > 0 && is_costlier(&added, &sites[place - 1]); place--)
		sites[place] = sites[place - 1];
	sites[place] = added;
}

bool
jit_report_merge(struct jit_report **report, const struct jit_report *other)
{
	if (*report == NULL) {
		*report = memory_new(1, sizeof(**report));
		if (*report == NULL)
			return false;
		(*report)->enabled = true;
	}
	struct jit_report *sum = *report;
	sum->enabled &= other->enabled;
	sum->running |= other->running;
	sum->traces += other->traces;
	sum->flushes += other->flushes;
	sum->cpu_seconds += other->cpu_seconds;
	for (int i = 0; i < other->warning_count; i++)
		report_warn(sum, "%s", other->warnings[i]);
	for (int i = 0; i < other->site_count; i++)
		jit_report_add_site(sum, &other->sites[i]);
	return true;
}

static json_t *
site_to_json(const struct jit_site *site, double cpu_seconds)
{
	double share = cpu_seconds > 0 ? site->seconds / cpu_seconds : 0;
	json_t *json = json_pack("{s:o, s:o, s:o, s:s, s:f, s:o}", "function",
				 json_clean_text(site->function), "file",
				 json_clean_text(site->file), "line",
				 json_count(site->line), "state",
				 state_names[site->state], "share",
				 round(share * 1e4) / 100, "reason",
				 json_clean_text(site->reason));
	if (site->at_file[0] != '\0')
		json = json_with(json, "at",
				 json_pack("{s:o, s:o}", "file",
					   json_clean_text(site->at_file),
					   "line", json_count(site->at_line)));
	json = json_with(json, "aborts", json_count(site->aborts));
	return json_with(json, "advice", json_clean_text(site->advice));
}

json_t *
jit_report_to_json(const struct jit_report *report)
{
	json_t *warnings = json_array(), *sites = json_array();
	for (int i = 0; i < report->warning_count; i++)
		warnings = json_with_item(warnings,
					  json_clean_text(report->warnings[i]));
	for (int i = 0; i < report->site_count; i++)
		sites = json_with_item(
			sites,
			site_to_json(&report->sites[i], report->cpu_seconds));
	return json_pack("{s:b, s:b, s:o, s:o, s:f, s:o, s:o}", "enabled",
			 report->enabled, "running", report->running, "traces",
			 json_count(report->traces), "flushes",
			 json_count(report->flushes), "cpu_seconds",
			 report->cpu_seconds, "warnings", warnings, "sites",
			 sites);
}

static double
number_of(const json_t *object, const char *key, double most)
{
	double number = json_number_at(object, key);
	return MIN(MAX(number, 0), most);
}

static void
add_site_from_json(struct jit_report *report, const json_t *json)
{
	const json_t *at = json_object_get(json, "at");
	struct jit_site site = {
		.line = (uint32_t)number_of(json, "line", UINT32_MAX),
		.at_line = (uint32_t)number_of(at, "line", UINT32_MAX),
		.state = JIT_ABORTING,
		.aborts = (uint64_t)number_of(json, "aborts", NUMBER_MAX),
		.seconds = number_of(json, "share", 100) / 100 *
			   report->cpu_seconds};
	for (int state = 0; state < JIT_STATE_COUNT; state++) {
		if (strcmp(json_text_at(json, "state"), state_names[state]) ==
		    0)
			site.state = state;
	}
	JSON_COPY_TEXT(site.function, json, "function");
	JSON_COPY_TEXT(site.reason, json, "reason");
	JSON_COPY_TEXT(site.advice, json, "advice");
	JSON_COPY_TEXT(site.file, json, "file");
	JSON_COPY_TEXT(site.at_file, at, "file");
	jit_report_add_site(report, &site);
}

struct jit_report *
jit_report_from_json(const json_t *json, struct error *error)
{
	const json_t *warnings = json_object_get(json, "warnings"),
		     *sites = json_object_get(json, "sites");
	struct jit_report *report =
		json_is_object(json) ? memory_new(1, sizeof(*report)) : NULL;
	if (report == NULL) {
		if (json_is_object(json))
			error_out_of_memory(error);
		else
			error_set(error, EINVAL,
				  "the compiler's report cannot be read");
		return NULL;
	}
	report->enabled = json_is_true(json_object_get(json, "enabled"));
	report->running = json_is_true(json_object_get(json, "running"));
	report->traces = (uint64_t)number_of(json, "traces", NUMBER_MAX);
	report->flushes = (uint64_t)number_of(json, "flushes", NUMBER_MAX);
	report->cpu_seconds = number_of(json, "cpu_seconds", NUMBER_MAX);
	for (size_t i = 0; i < json_array_size(warnings); i++) {
		const char *text =
			json_string_value(json_array_get(warnings, i));
		report_warn(report, "%s", text != NULL ? text : "");
	}
	for (size_t i = 0; i < MIN(json_array_size(sites), JIT_SITES_MAX); i++)
		add_site_from_json(report, json_array_get(sites, i));
	return report;
}

struct jit_report *
jit_report_parse(const char *text, size_t size, struct error *error)
{
	json_t *json =
		size <= JIT_JSON_MAX ? json_loadb(text, size, 0, NULL) : NULL;
	struct jit_report *report = jit_report_from_json(json, error);
	json_decref(json);
	return report;
}

void
profile_take_jit_report(struct profile *profile, const void *text, size_t size)
{
	struct error error;
	if (profile->jit != NULL ||
	    (profile->jit = jit_report_parse(text, size, &error)) != NULL)
		return;
	report_warn(&profile->report, "%s", error.message);
	profile->failed |= error.code == ENOMEM;
}
