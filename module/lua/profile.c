/* Profiles and stack dumps, for Lua. The VM's thread. */
#include "control/attachment.h"
#include "control/profiler.h"
#include "lua/call.h"

static int
parse_query(struct call *call, const char *const *known, struct query *query)
{
	if (options_check_known(call->options, known, &call->error) != 0)
		return -1;
	return query_parse(call->options, KIND_MANUAL, query, &call->error);
}

static const char *const only_id[] = {"id", NULL};

static int
run_start(struct call *call)
{
	struct start_options options;
	struct report report;
	if (start_options_parse(call->options, ORIGIN_LUA, &options,
				&call->error) != 0 ||
	    call_attach(call) != 0)
		return -1;
	return call_return_true(
		call, profiler_start(&options, &report, &call->error));
}

static int
run_stop(struct call *call)
{
	struct query query;
	struct report report;
	if (parse_query(call, only_id, &query) != 0 || call_attach(call) != 0)
		return -1;
	return call_return_true(call,
				profiler_stop(&query, &report, &call->error));
}

static int
run_report(struct call *call)
{
	struct query query;
	struct report report;
	if (parse_query(call, only_id, &query) != 0 ||
	    profiler_report(&query, &report, &call->error) != 0)
		return -1;
	return call_return_json(call, report_to_json(&report));
}

static int
run_dump(struct call *call)
{
	static const char *const known[] = {QUERY_OPTIONS, "path", "id", NULL};
	struct query query;
	struct report report;
	if (parse_query(call, known, &query) != 0 ||
	    profiler_export(&query, &call->text, &report, &call->error) != 0)
		return -1;
	return call_return_file(call);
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
	return call_return_true(
		call, profiler_on_crash(call->vm, call->options, &call->error));
}

const struct binding profile_bindings[] = {
	{"start", run_start},
	{"stop", run_stop},
	{"report", run_report},
	{"dump", run_dump},
	{"stack", run_stack},
	{"on_crash", run_on_crash},
	{0},
};
