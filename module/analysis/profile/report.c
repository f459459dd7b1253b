/* The settings and counters of one profile. Any thread. */
#include "analysis/profile/report.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/json_text.h"
#include "base/util.h"

#define TIME_FORMAT "%Y-%m-%dT%H:%M:%SZ"

const char *const mode_names[MODE_COUNT] = {"D", "L", "C"};
const char *const engine_names[ENGINE_COUNT] = {"async", "jit.profile",
						"sysprof", "ptrace"};
static const char *const timer_names[TIMER_COUNT] = {"", "tick", "perf",
						     "mixed"};
static const char *const origin_names[ORIGIN_COUNT] = {"lua",
#define KIND(NAME, name, source_count) #name,
#include "analysis/profile/kinds.def"
#undef KIND
						       "http", "c", "file"};

int64_t
unit_in_ns(const char *unit)
{
	static const char *const names[][3] = {
		{"nanoseconds", "nanosecond", "ns"},
		{"microseconds", "microsecond", "us"},
		{"milliseconds", "millisecond", "ms"},
		{"seconds", "second", "s"}};
	int64_t ns = 1;
	for (size_t i = 0; i < lengthof(names); i++, ns *= 1000) {
		for (size_t j = 0; j < lengthof(names[i]); j++) {
			if (strcmp(unit, names[i][j]) == 0)
				return ns;
		}
	}
	return 0;
}

struct sample_type
report_sample_type(const struct report *report)
{
	const struct measure_facts *measure = report_measure(report);
	const struct clock_facts *clock = &profile_clocks[report->clock];
	if (measure->is_memory)
		return (struct sample_type){measure->name, measure->title,
					    measure->unit, 1};
	return (struct sample_type){clock->name, clock->title, "nanoseconds",
				    report->interval_ns};
}

void
warnings_add(char (*list)[WARNING_SIZE_MAX], int *count, int room,
	     const char *format, ...)
{
	if (*count == room)
		return;
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(list[*count], WARNING_SIZE_MAX, format, arguments);
	va_end(arguments);
	int first = 0;
	while (strcmp(list[first], list[*count]) != 0)
		first++;
	*count += first == *count;
}

void
report_count(struct report *report, enum vm_state state, uint64_t samples)
{
	report->samples += samples;
	if (state < VM_STATE_COUNT)
		report->vmstate[state] += samples;
	else if (state == STATE_BLOCKED)
		report->blocked += samples;
	else if (state == STATE_IDLE)
		report->idle += samples;
	else if (state == STATE_PARKED)
		report->parked += samples;
}

void
report_clear_counters(struct report *report)
{
	report->samples = report->overruns = report->dropped =
		report->truncated = report->outside_vm = 0;
	report->blocked = report->idle = report->parked = 0;
	memset(report->vmstate, 0, sizeof(report->vmstate));
}

void
report_clear_cpu(struct report *report)
{
	report->cpu_ns = report->other_threads_cpu_ns = 0;
	report->threads.count = 0;
}

void
report_set_duration(struct report *report, int64_t duration_ns)
{
	double part = (double)duration_ns / (double)MAX(report->duration_ns, 1);
	report->other_threads_cpu_ns =
		(int64_t)((double)report->other_threads_cpu_ns * part);
	for (int i = 0; i < report->threads.count; i++) {
		int64_t *cpu_ns = &report->threads.all[i].cpu_ns;
		*cpu_ns = (int64_t)((double)*cpu_ns * part);
	}
	report->duration_ns = duration_ns;
}

void
report_add_counters(struct report *report, const struct report *other)
{
	report->cpu_ns += other->cpu_ns;
	report->other_threads_cpu_ns += other->other_threads_cpu_ns;
	for (int i = 0; i < other->threads.count; i++)
		thread_cpu_add(&report->threads, other->threads.all[i]);
	report->samples += other->samples;
	report->overruns += other->overruns;
	report->dropped += other->dropped;
	report->truncated += other->truncated;
	report->outside_vm += other->outside_vm;
	report->blocked += other->blocked;
	report->idle += other->idle;
	report->parked += other->parked;
	for (int state = 0; state < VM_STATE_COUNT; state++)
		report->vmstate[state] += other->vmstate[state];
}

void
report_merge(struct report *report, const struct report *other)
{
	int64_t end = MAX(report->started_ns + report->duration_ns,
			  other->started_ns + other->duration_ns);
	if (report->started_ns == 0 || other->started_ns == 0) {
		report->started_ns = MAX(report->started_ns, other->started_ns);
		report->duration_ns += other->duration_ns;
	} else {
		report->started_ns = MIN(report->started_ns, other->started_ns);
		/* A gap between the two profiles does not count. */
		report->duration_ns =
			MIN(end - report->started_ns,
			    report->duration_ns + other->duration_ns);
	}
	report->running |= other->running;
	report->timer |= other->timer;
	report->mode = MAX(report->mode, other->mode);
	report_add_counters(report, other);
	for (int i = 0; i < other->warning_count; i++)
		report_warn(report, "%s", other->warnings[i]);
}

const char *
report_time_text(int64_t ns, char text[TIME_TEXT_MAX])
{
	time_t seconds = ns / NS_PER_SECOND;
	struct tm parts;
	strftime(text, TIME_TEXT_MAX, TIME_FORMAT, gmtime_r(&seconds, &parts));
	return text;
}

json_t *
report_time_to_json(int64_t ns)
{
	char text[TIME_TEXT_MAX];
	return json_string(report_time_text(ns, text));
}

json_t *
report_warnings_to_json(const struct report *report)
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

/** Takes out the settings that another tool's values do not have. */
static json_t *
with_foreign_type(json_t *json, const struct report *report)
{
	if (!report_is_foreign(report))
		return json;
	json_object_del(json, "clock");
	if (unit_in_ns(report->unit) == 0)
		json_object_del(json, "interval");
	json = json_with(json, "type", json_clean_text(report->type));
	return json_with(json, "unit", json_clean_text(report->unit));
}

json_t *
report_to_json(const struct report *report)
{
	json_t *json = json_pack(
		"{s:o, s:s, s:i, s:o, s:b, s:s}", "id",
		json_integer(report->id), "origin",
		origin_names[report->origin], "pid", report->pid, "hostname",
		json_clean_text(report->hostname), "running", report->running,
		"mode", mode_names[report->mode]);
	if (report->name[0] != '\0')
		json = json_with(json, "name", json_clean_text(report->name));
	if (!report_measure(report)->is_memory) {
		json = json_with(json, "interval",
				 json_ratio(report->interval_ns, NS_PER_MS));
	} else {
		json = json_with(json, "every",
				 json_integer(report->interval_ns));
		json = json_with(json, "view",
				 json_string(report_measure(report)->name));
	}
	json = json_with(json, "clock",
			 json_string(profile_clocks[report->clock].name));
	json = with_foreign_type(json, report);
	json = json_with(json, "engine",
			 json_string(engine_names[report->engine]));
	if (report->timer != TIMER_UNKNOWN)
		json = json_with(json, "timer",
				 json_string(timer_names[report->timer]));
	json = json_with(json, "warnings", report_warnings_to_json(report));
	json = json_with(json, "started",
			 report_time_to_json(report->started_ns));
	json = json_with(json, "duration",
			 json_ratio(report->duration_ns, NS_PER_SECOND));
	json = json_with(json, "cpu_seconds",
			 json_ratio(report->cpu_ns, NS_PER_SECOND));
	json = json_with(
		json, "other_threads_cpu_seconds",
		json_ratio(report->other_threads_cpu_ns, NS_PER_SECOND));
	json = json_with(json, "threads", thread_cpu_to_json(&report->threads));
	json = json_with(json, "samples", json_count(report->samples));
	json = json_with(json, "overruns", json_count(report->overruns));
	json = json_with(json, "dropped", json_count(report->dropped));
	json = json_with(json, "truncated", json_count(report->truncated));
	json = json_with(json, "outside_vm", json_count(report->outside_vm));
	json = json_with(json, "blocked", json_count(report->blocked));
	json = json_with(json, "idle", json_count(report->idle));
	json = json_with(json, "parked", json_count(report->parked));
	return json_with(json, "vmstate", json_states(report));
}

static int64_t
number_at(const json_t *json, const char *key, int64_t unit)
{
	return __builtin_llround(json_number_at(json, key) * (double)unit);
}

/** The first choice stands in for one that is not known. */
static int
choice_at(const json_t *json, const char *key, const char *const *names,
	  int count)
{
	while (--count > 0 &&
	       strcmp(names[count], json_text_at(json, key)) != 0)
		continue;
	return count;
}

void
report_from_json(const json_t *json, struct report *report)
{
	struct tm started = {0};
	bool has_start = strptime(json_text_at(json, "started"), TIME_FORMAT,
				  &started) != NULL;
	*report = (struct report){
		.id = number_at(json, "id", 1),
		.origin = choice_at(json, "origin", origin_names, ORIGIN_COUNT),
		.pid = (int)number_at(json, "pid", 1),
		.running = json_is_true(json_object_get(json, "running")),
		.mode = choice_at(json, "mode", mode_names, MODE_COUNT),
		.clock = clock_by_name(json_text_at(json, "clock")),
		.engine = choice_at(json, "engine", engine_names, ENGINE_COUNT),
		.timer = choice_at(json, "timer", timer_names, TIMER_COUNT),
		.measure = measure_by_name(json_text_at(json, "view")),
		.interval_ns = number_at(json, "interval", NS_PER_MS) +
			       number_at(json, "every", 1),
		.started_ns = has_start ? timegm(&started) * NS_PER_SECOND : 0,
		.duration_ns = number_at(json, "duration", NS_PER_SECOND),
		.cpu_ns = number_at(json, "cpu_seconds", NS_PER_SECOND),
		.other_threads_cpu_ns = number_at(
			json, "other_threads_cpu_seconds", NS_PER_SECOND),
		.samples = number_at(json, "samples", 1),
		.overruns = number_at(json, "overruns", 1),
		.dropped = number_at(json, "dropped", 1),
		.truncated = number_at(json, "truncated", 1),
		.outside_vm = number_at(json, "outside_vm", 1),
		.blocked = number_at(json, "blocked", 1),
		.idle = number_at(json, "idle", 1),
		.parked = number_at(json, "parked", 1),
	};
	JSON_COPY_TEXT(report->type, json, "type");
	JSON_COPY_TEXT(report->unit, json, "unit");
	if (report_is_foreign(report))
		report->interval_ns = MAX(report->interval_ns, 1);
	JSON_COPY_TEXT(report->hostname, json, "hostname");
	for (int state = 0; state < VM_STATE_COUNT; state++)
		report->vmstate[state] =
			number_at(json_object_get(json, "vmstate"),
				  vm_state_name(state), 1);
	thread_cpu_from_json(json_object_get(json, "threads"),
			     &report->threads);
	const json_t *warnings = json_object_get(json, "warnings");
	for (size_t i = 0; i < json_array_size(warnings); i++) {
		const char *text =
			json_string_value(json_array_get(warnings, i));
		if (text != NULL)
			report_warn(report, "%s", text);
	}
}
