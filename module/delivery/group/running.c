/* The latest start of each kind that came from the group. */
#include "delivery/group/running.h"

#include "base/json_text.h"
#include "base/util.h"
#include "session/profiler.h"

/** By kind: the group's start with its `options`, or NULL. */
static json_t *starts[KIND_COUNT];

static uint32_t
id_of(const json_t *start)
{
	return json_integer_value(json_object_get(start, "id"));
}

void
group_running_note(enum profile_origin origin, const json_t *options,
		   const json_t *group_start)
{
	json_t *start = json_with(json_deep_copy(group_start), "options",
				  json_deep_copy(options));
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
			running = json_with(running, kind_name(kind),
					    json_incref(start));
		if (kinds[kind]->runs_for_group != NULL &&
		    kinds[kind]->runs_for_group())
			running = json_with(running, kind_name(kind),
					    json_true());
		json_t *settings = profiler_settings(kind);
		if (settings != NULL)
			all_settings = json_with(all_settings, kind_name(kind),
						 settings);
	}
	return json_with(running, "settings", all_settings);
}

static void
adopt(enum profile_kind kind, const json_t *start, int64_t now_ns)
{
	enum profile_origin origin = kinds[kind]->name != NULL
					     ? (enum profile_origin)kind
					     : ORIGIN_HTTP;
	struct options options = {json_object_get(start, "options"), true};
	struct start_options parsed = {origin, .is_adopted = true};
	struct report report;
	struct error ignored;
	/* A kind without windows has no options either. */
	if (json_is_true(start))
		profiler_start(&parsed, &report, &ignored);
	if (options.values == NULL)
		return;
	if (start_options_parse(options, origin, &parsed, &ignored) != 0 ||
	    profiler_prepare_resume(&parsed, &ignored) != 0)
		return;
	parsed.id = id_of(start);
	parsed.is_adopted = kinds[kind]->name != NULL;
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
		const json_t *start = json_object_get(running, kind_name(kind));
		if (start != NULL && kinds[kind]->running_max <= 1)
			adopt(kind, start, now_ns);
		profiler_inherit_settings(
			kind,
			json_object_get(json_object_get(running, "settings"),
					kind_name(kind)));
	}
}

void
group_running_after_fork(void)
{
	for (int kind = 0; kind < KIND_COUNT; kind++)
		starts[kind] = NULL;
}
