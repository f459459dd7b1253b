/* Merges what a group's members say of their compilers. The server's thread. */
#include "analysis/profile/jit_report.h"
#include "base/memory.h"
#include "base/text.h"
#include "delivery/group/fanout.h"
#include "delivery/group/handover.h"
#include "delivery/group/merge.h"

static int
merge_report(struct jit_report **merged, const json_t *json,
	     struct error *error)
{
	struct jit_report *part = jit_report_from_json(json, error);
	if (part == NULL)
		return -1;
	bool is_merged = jit_report_merge(merged, part);
	memory_free(part);
	return is_merged ? 0 : error_out_of_memory(error);
}

static int
join_reports(struct request *request, struct reply *reply, struct error *error)
{
	const struct fanout *fanout = request->state;
	struct jit_report *merged = NULL;
	json_t *all = fanout_bodies(fanout);
	int status = all != NULL ? 0 : error_out_of_memory(error);
	for (size_t i = 0; status == 0 && i < json_array_size(all); i++)
		status = merge_report(&merged, json_array_get(all, i), error);
	json_decref(all);
	for (int i = 0; status == 0 && i < fanout->notes.warning_count; i++)
		report_warn(merged, "%s", fanout->notes.warnings[i]);
	json_t *json = status == 0 ? jit_report_to_json(merged) : NULL;
	memory_free(merged);
	/* The answer to an action has only `running` and `warnings`. */
	static const char *const figures[] = {
		"enabled", "traces", "flushes", "cpu_seconds", "sites", NULL};
	for (int i = 0; request->route->acts && figures[i] != NULL; i++)
		json_object_del(json, figures[i]);
	return status == 0 ? reply_json(reply, json, error) : -1;
}

/** The sites stay until the next start. */
static int
finish_start(struct request *request, struct reply *reply, struct error *error)
{
	const struct fanout *fanout = request->state;
	if (request->worker == 0 && fanout->notes.warning_count == 0)
		handover_discard(request->settings->group, KIND_JIT);
	return join_reports(request, reply, error);
}

int
group_answer_jit(struct request *request, struct reply *reply,
		 struct error *error)
{
	(void)reply;
	const struct route *route = request->route;
	return fanout_with_departed(request, json_incref(request->values), 0,
				    KIND_JIT, route->acts ? NULL : NOTE_JIT,
				    text_ends_with(route->path, "/start")
					    ? finish_start
					    : join_reports,
				    error);
}
