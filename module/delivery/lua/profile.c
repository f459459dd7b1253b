/* Profiles and stack dumps, for Lua. The VM's thread. */
#include "delivery/lua/call.h"
#include "session/profiler.h"
#include "sources/backtrace/crash.h"
#include "sources/backtrace/stack_dump.h"
#include "sources/history/past.h"
#include "sources/memory/memory.h"

static int
parse_query(struct call *call, const char *const *known, struct query *query)
{
	if (options_check_known(call->options, known, &call->error) != 0)
		return -1;
	return query_parse(call->options, kind_of_origin(call->origin), query,
			   &call->error);
}

static int
parse_id(struct call *call, struct query *query)
{
	const char *const known[] = {call->origin == ORIGIN_LUA ? "id" : NULL,
				     NULL};
	return parse_query(call, known, query);
}

/** For a role's validate(), which must have no effects. */
static int
run_check(struct call *call)
{
	struct start_options options;
	return call_return_true(call,
				start_options_parse(call->options, call->origin,
						    &options, &call->error));
}

static int
run_start(struct call *call)
{
	struct start_options options;
	struct report report;
	if (start_options_parse(call->options, call->origin, &options,
				&call->error) != 0 ||
	    call_attach(call) != 0)
		return -1;
	/* What looks back is resumed, unless even an empty table is given. */
	if (options.keep_ns != 0 && lua_isnoneornil(call->L, 1) &&
	    profiler_prepare_resume(&options, &call->error) != 0)
		return -1;
	return call_return_true(
		call, profiler_start(&options, &report, &call->error));
}

static int
run_stop(struct call *call)
{
	struct query query;
	struct report report;
	if (parse_id(call, &query) != 0 || call_attach(call) != 0)
		return -1;
	return call_return_true(call,
				profiler_stop(&query, &report, &call->error));
}

static int
run_report(struct call *call)
{
	struct query query;
	struct report report;
	if (parse_id(call, &query) != 0)
		return -1;
	if (kinds[query.kind]->report != NULL) {
		json_t *own = kinds[query.kind]->report(&call->error);
		return own != NULL ? call_return_json(call, own) : -1;
	}
	if (profiler_report(&query, &report, &call->error) != 0)
		return -1;
	return call_return_json(call, report_to_json(&report));
}

static int
run_dump(struct call *call)
{
	enum { KNOWN_MAX = 16 };
	const struct kind *kind = kinds[kind_of_origin(call->origin)];
	const char *known[KNOWN_MAX + 1] = {"path"};
	for (int i = 1; i < KNOWN_MAX && kind->query_options[i - 1] != NULL;
	     i++)
		known[i] = kind->query_options[i - 1];
	struct query query;
	struct report report;
	const char *path = NULL;
	if (parse_query(call, known, &query) != 0 ||
	    option_string(call->options, "path", &path, &call->error) != 0)
		return -1;
	/* What is taken on the spot has had no start. */
	if ((kind->options == NULL || query.view == MEASURE_RETAINED) &&
	    call_attach(call) != 0)
		return -1;
	if (path != NULL)
		return call_return_true(
			call,
			profiler_save(&query, path, &report, &call->error));
	return profiler_export(&query, &call->text, &report, &call->error) == 0
		       ? call_return_text(call)
		       : -1;
}

static int
run_requests_list(struct call *call)
{
	static const char *const known[] = {NULL};
	if (options_check_known(call->options, known, &call->error) != 0)
		return -1;
	json_t *list = past_list_requests(&(struct query){0}, &call->error);
	return list != NULL ? call_return_json(call, list) : -1;
}

static int
run_memory(struct call *call)
{
	static const char *const known[] = {NULL};
	struct memory_figures figures;
	if (options_check_known(call->options, known, &call->error) != 0 ||
	    call_attach(call) != 0)
		return -1;
	memory_measure(&figures);
	return call_return_json(call, memory_figures_to_json(&figures));
}

static int
run_history_memory(struct call *call)
{
	static const char *const known[] = {"from", "to", NULL};
	struct query query;
	if (parse_query(call, known, &query) != 0)
		return -1;
	json_t *points = memory_history(&query, &call->error);
	return points != NULL ? call_return_json(call, points) : -1;
}

static int
run_stack(struct call *call)
{
	return profiler_own_stack(call->L, &call->text, &call->error) == 0
		       ? call_return_text(call)
		       : -1;
}

static int
run_on_crash(struct call *call)
{
	if (call_check_open(call) != 0)
		return -1;
	return call_return_true(
		call,
		crash_report_enable(call->vm, call->options, &call->error));
}

const struct binding kind_bindings[] = {
	{"check", .run = run_check}, {"start", .run = run_start},
	{"stop", .run = run_stop},   {"report", .run = run_report},
	{"dump", .run = run_dump},   {0},
};

const struct binding profile_bindings[] = {
	{"history_memory", run_history_memory, ORIGIN_HISTORY},
	{"memory", .run = run_memory},
	{"requests_list", .run = run_requests_list},
	{"stack", .run = run_stack},
	{"on_crash", .run = run_on_crash},
	{0},
};
