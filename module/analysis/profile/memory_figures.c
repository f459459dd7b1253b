/* The figures of memory as JSON. Any thread. */
#include "analysis/profile/memory_figures.h"

#include "base/clock.h"
#include "base/json_text.h"

const char *const memory_kind_names[MEMORY_KIND_COUNT] = {
	"rss",    "lua_heap", "malloc", "mcode",
	"ljprof", "memtx",    "vinyl",  "runtime"};

json_t *
memory_figures_to_json(const struct memory_figures *figures)
{
	json_t *json = json_object();
	for (int kind = 0; kind < figures->kind_count; kind++)
		json = json_with(json, memory_kind_names[kind],
				 json_count(figures->bytes[kind]));
	return json;
}

json_t *
memory_point_to_json(const struct memory_figures *figures)
{
	int64_t ms = figures->time_ns / NS_PER_MS;
	json_t *json = json_with(memory_figures_to_json(figures), "time",
				 json_real((double)ms / 1000));
	return json_with(json, "pid", json_integer(figures->pid));
}

void
memory_figures_from_json(const json_t *json, struct memory_figures *figures)
{
	int64_t ms = __builtin_llround(json_number_at(json, "time") * 1000);
	*figures = (struct memory_figures){
		.time_ns = ms * NS_PER_MS,
		.pid = (int)json_integer_value(json_object_get(json, "pid"))};
	for (int kind = 0; kind < MEMORY_KIND_COUNT; kind++) {
		const json_t *bytes =
			json_object_get(json, memory_kind_names[kind]);
		figures->bytes[kind] = json_integer_value(bytes);
		if (bytes != NULL)
			figures->kind_count = kind + 1;
	}
}

json_t *
memory_points_add(json_t *points, const json_t *more, int64_t from_ns,
		  int64_t to_ns, int64_t step_ns)
{
	for (size_t i = 0; i < json_array_size(more); i++) {
		struct memory_figures point, last;
		memory_figures_from_json(json_array_get(more, i), &point);
		memory_figures_from_json(
			json_array_get(points, json_array_size(points) - 1),
			&last);
		bool is_new_step =
			step_ns == 0 || point.pid != last.pid ||
			point.time_ns / step_ns != last.time_ns / step_ns;
		if (point.time_ns >= from_ns && point.time_ns < to_ns &&
		    is_new_step)
			points = json_with_item(points,
						memory_point_to_json(&point));
	}
	return points;
}
