/* The settings and counters of one profile. Any thread. */
#include "profile/report.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/json_text.h"

const char *const mode_names[MODE_COUNT] = {"D", "L", "C"};
const char *const clock_names[PROFILE_CLOCK_COUNT] = {"cpu", "wall"};
const char *const engine_names[ENGINE_COUNT] = {"async", "jit.profile",
						"sysprof"};
static const char *const origin_names[ORIGIN_COUNT] = {
	"lua", "http", "scrape", "file", "history", "heap"};

void
report_warn(struct report *report, const char *format, ...)
{
	if (report->warning_count == WARNING_COUNT_MAX)
		return;
	char *warning = report->warnings[report->warning_count];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(warning, WARNING_SIZE_MAX, format, arguments);
	va_end(arguments);
	for (int i = 0; i < report->warning_count; i++) {
		if (strcmp(report->warnings[i], warning) == 0)
			return;
	}
	report->warning_count++;
}

/** A whole number has no decimal point, so that typed clients can take it. */
static json_t *
json_ratio(int64_t ns, int64_t unit)
{
	return ns % unit == 0 ? json_integer(ns / unit)
			      : json_real((double)ns / (double)unit);
}

static json_t *
json_time(int64_t ns)
{
	char text[32];
	time_t seconds = ns / NS_PER_SECOND;
	struct tm parts;
	strftime(text, sizeof(text), "%Y-%m-%dT%H:%M:%SZ",
		 gmtime_r(&seconds, &parts));
	return json_string(text);
}

static json_t *
json_warnings(const struct report *report)
{
	json_t *warnings = json_array();
	for (int i = 0; i < report->warning_count; i++)
		warnings = json_with_item(warnings,
					  json_clean_text(report->warnings[i]));
	return warnings;
}

static json_t *
json_states(const struct report *report)
{
	json_t *states = json_object();
	for (int state = 0; state < VM_STATE_COUNT; state++)
		states = json_with(states, vm_state_name(state),
				   json_count(report->vmstate[state]));
	return states;
}

json_t *
report_to_json(const struct report *report)
{
	json_t *json = json_with(json_object(), "id", json_integer(report->id));
	json = json_with(json, "origin",
			 json_string(origin_names[report->origin]));
	json = json_with(json, "pid", json_integer(report->pid));
	json = json_with(json, "hostname", json_clean_text(report->hostname));
	json = json_with(json, "running", json_boolean(report->running));
	json = json_with(json, "mode", json_string(mode_names[report->mode]));
	json = json_with(json, "interval",
			 json_ratio(report->interval_ns, NS_PER_MS));
	json = json_with(json, "clock",
			 json_string(clock_names[report->clock]));
	json = json_with(json, "engine",
			 json_string(engine_names[report->engine]));
	json = json_with(json, "warnings", json_warnings(report));
	json = json_with(json, "started", json_time(report->started_ns));
	json = json_with(json, "duration",
			 json_ratio(report->duration_ns, NS_PER_SECOND));
	json = json_with(json, "cpu_seconds",
			 json_ratio(report->cpu_ns, NS_PER_SECOND));
	json = json_with(
		json, "other_threads_cpu_seconds",
		json_ratio(report->other_threads_cpu_ns, NS_PER_SECOND));
	json = json_with(json, "samples", json_count(report->samples));
	json = json_with(json, "overruns", json_count(report->overruns));
	json = json_with(json, "dropped", json_count(report->dropped));
	json = json_with(json, "truncated", json_count(report->truncated));
	json = json_with(json, "outside_vm", json_count(report->outside_vm));
	return json_with(json, "vmstate", json_states(report));
}
