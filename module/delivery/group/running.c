/* The latest start of each kind that came from the group. */
#include "delivery/group/running.h"

#include "base/clock.h"
#include "base/json_text.h"
#include "base/util.h"
#include "session/compiler.h"
#include "session/profiler.h"
#include "session/session.h"

static const enum profile_origin origins[KIND_COUNT] = {
	ORIGIN_HTTP, ORIGIN_SCRAPE,   ORIGIN_HISTORY,
	ORIGIN_HEAP, ORIGIN_REQUESTS, ORIGIN_PARKED};

/** By kind: the group's start with its `options`, or NULL. */
static json_t *starts[KIND_COUNT];
/** What other members had, for a kind that has never run here; or NULL. */
static json_t *inherited[KIND_COUNT];

static uint32_t
id_of(const json_t *start)
{
	return json_integer_value(json_object_get(start, "id"));
}

/** As options. NULL for a kind that cannot be resumed. */
static json_t *
settings_of(const struct window *window)
{
	const struct report *report = &window->report;
	double interval = (double)report->interval_ns / NS_PER_MS;
	switch (window_kind(window)) {
	case KIND_HISTORY:
		return json_pack("{sf sf ss ss}", "interval", interval, "keep",
				 (double)window->keep_ns / NS_PER_SECOND,
				 "clock", profile_clocks[report->clock].name,
				 "mode", mode_names[report->mode]);
	case KIND_HEAP:
		return json_pack("{sI sb}", "every",
				 (json_int_t)report->interval_ns, "native",
				 window->native.is_wanted);
	case KIND_REQUESTS:
		return json_pack(
			"{sf sf sI}", "interval", interval, "slower_than",
			(double)window->requests.slower_than_ns / NS_PER_MS,
			"keep", (json_int_t)window->requests.keep);
	default:
		return NULL;
	}
}

static json_t *
own_settings(enum profile_kind kind)
{
	store_lock(&session.store);
	const struct window *window = store_latest_window(&session.store, kind);
	json_t *settings = window != NULL ? settings_of(window) : NULL;
	store_unlock(&session.store);
	return settings;
}

void
group_running_inherit(enum profile_origin origin, json_t *options)
{
	json_t *own = own_settings(kind_of_origin(origin));
	if (own == NULL)
		json_object_update_missing(options,
					   inherited[kind_of_origin(origin)]);
	json_decref(own);
}

void
group_running_note(enum profile_origin origin, const json_t *options,
		   const json_t *group_start)
{
	/* One who joins has not seen the start that this one resumes. */
	json_t *own = own_settings(kind_of_origin(origin));
	json_t *start = json_with(json_deep_copy(group_start), "options",
				  own != NULL ? own : json_deep_copy(options));
	json_decref(starts[kind_of_origin(origin)]);
	starts[kind_of_origin(origin)] = start;
}

const json_t *
group_running_members(uint32_t id)
{
	for (int kind = 0; kind < KIND_COUNT; kind++) {
		if (id_of(starts[kind]) == id)
			return json_object_get(starts[kind], "members");
	}
	return NULL;
}

json_t *
group_running_list(void)
{
	json_t *running = json_object(), *all_settings = json_object();
	for (int kind = 0; kind < KIND_COUNT; kind++) {
		struct report report;
		struct error ignored;
		json_t *start = starts[kind];
		if (start != NULL &&
		    profiler_report(&(struct query){.id = id_of(start)},
				    &report, &ignored) == 0 &&
		    report.running)
			running = json_with(running, kind_names[kind],
					    json_incref(start));
		json_t *settings = own_settings(kind);
		if (settings == NULL)
			settings = json_incref(inherited[kind]);
		if (settings != NULL)
			all_settings = json_with(all_settings, kind_names[kind],
						 settings);
	}
	running = json_with(running, "settings", all_settings);
	return compiler_runs_for_group()
		       ? json_with(running, "jit", json_true())
		       : running;
}

static void
adopt(enum profile_origin origin, const json_t *start, int64_t now_ns)
{
	struct options options = {json_object_get(start, "options"), true};
	struct start_options parsed;
	struct report report;
	struct error ignored;
	if (start_options_parse(options, origin, &parsed, &ignored) != 0)
		return;
	profiler_prepare_resume(options, &parsed);
	parsed.id = id_of(start);
	parsed.is_adopted = kind_resumes(kind_of_origin(origin));
	if (parsed.duration_ns != 0)
		parsed.duration_ns = MAX(
			parsed.duration_ns -
				(now_ns - json_integer_value(json_object_get(
						  start, "started_ns"))),
			1);
	if (profiler_start(&parsed, &report, &ignored) == 0)
		group_running_note(origin, options.values, start);
}

void
group_running_adopt(const json_t *running, int64_t now_ns)
{
	for (int kind = 0; kind < KIND_COUNT; kind++) {
		const json_t *start =
			json_object_get(running, kind_names[kind]);
		if (start != NULL && kind != KIND_SCRAPE)
			adopt(origins[kind], start, now_ns);
		json_t *settings = json_object_get(
			json_object_get(running, "settings"), kind_names[kind]);
		if (settings != NULL) {
			json_decref(inherited[kind]);
			inherited[kind] = json_incref(settings);
		}
	}
	struct error ignored;
	if (json_is_true(json_object_get(running, "jit")))
		compiler_start(true, &ignored);
}

void
group_running_after_fork(void)
{
	for (int kind = 0; kind < KIND_COUNT; kind++)
		starts[kind] = inherited[kind] = NULL;
}
