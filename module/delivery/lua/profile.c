/* Profiles and stack dumps, for Lua. The VM's thread. */
#include "delivery/lua/call.h"
#include "session/attachment.h"
#include "session/memory.h"
#include "session/profiler.h"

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
	/* Even an empty table asks for a new history. */
	if (call->origin == ORIGIN_HISTORY && lua_isnoneornil(call->L, 1))
		profiler_prepare_resume(call->options, &options);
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
	if (parse_id(call, &query) != 0 ||
	    profiler_report(&query, &report, &call->error) != 0)
		return -1;
	return call_return_json(call, report_to_json(&report));
}

static int
run_dump(struct call *call)
{
	enum { KNOWN_MAX = 8 };
	static const char *const known[KIND_COUNT][KNOWN_MAX] = {
		[KIND_MANUAL] = {QUERY_OPTIONS, "path", "id"},
		[KIND_HISTORY] = {QUERY_OPTIONS, "path", "from", "to"},
		[KIND_HEAP] = {QUERY_OPTIONS, "path", "view", "max_pause"},
		[KIND_REQUESTS] = {QUERY_OPTIONS, "path", "request"},
		[KIND_PARKED] = {QUERY_OPTIONS, "path"},
	};
	struct query query;
	struct report report;
	const char *path = NULL;
	if (parse_query(call, known[kind_of_origin(call->origin)], &query) !=
		    0 ||
	    option_string(call->options, "path", &path, &call->error) != 0)
		return -1;
	if (query.view == MEASURE_RETAINED && call_attach(call) != 0)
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
run_parked(struct call *call)
{
	return call_attach(call) != 0 ? -1 : run_dump(call);
}

static int
run_requests_list(struct call *call)
{
	static const char *const known[] = {NULL};
	if (options_check_known(call->options, known, &call->error) != 0)
		return -1;
	json_t *list = profiler_requests(&(struct query){0}, &call->error);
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
		call, profiler_on_crash(call->vm, call->options, &call->error));
}

const struct binding profile_bindings[] = {
	{"start", run_start, ORIGIN_LUA},
	{"stop", run_stop, ORIGIN_LUA},
	{"report", run_report, ORIGIN_LUA},
	{"dump", run_dump, ORIGIN_LUA},
	{"check_history", run_check, ORIGIN_HISTORY},
	{"history_start", run_start, ORIGIN_HISTORY},
	{"history_stop", run_stop, ORIGIN_HISTORY},
	{"history_report", run_report, ORIGIN_HISTORY},
	{"history_dump", run_dump, ORIGIN_HISTORY},
	{"history_memory", run_history_memory, ORIGIN_HISTORY},
	{"memory", .run = run_memory},
	{"check_heap", run_check, ORIGIN_HEAP},
	{"heap_start", run_start, ORIGIN_HEAP},
	{"heap_stop", run_stop, ORIGIN_HEAP},
	{"heap_report", run_report, ORIGIN_HEAP},
	{"heap_dump", run_dump, ORIGIN_HEAP},
	{"check_requests", run_check, ORIGIN_REQUESTS},
	{"requests_start", run_start, ORIGIN_REQUESTS},
	{"requests_stop", run_stop, ORIGIN_REQUESTS},
	{"requests_report", run_report, ORIGIN_REQUESTS},
	{"requests_dump", run_dump, ORIGIN_REQUESTS},
	{"requests_list", .run = run_requests_list},
	{"parked", run_parked, ORIGIN_PARKED},
	{"stack", .run = run_stack},
	{"on_crash", .run = run_on_crash},
	{0},
};
