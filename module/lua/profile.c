/* Profiles and stack dumps, for Lua. The VM's thread. */
#include "base/file.h"
#include "control/attachment.h"
#include "control/profiler.h"
#include "lua/call.h"

/** `known` has the call's options, of which `id` is one. */
static int
parse_id(struct call *call, const char *const *known, uint32_t *id)
{
	int64_t number = PROFILE_LATEST;
	if (options_check_known(call->options, known, &call->error) != 0 ||
	    option_integer(call->options, "id", 1, UINT32_MAX, &number,
			   &call->error) != 0)
		return -1;
	*id = number;
	return 0;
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
	uint32_t id;
	struct report report;
	if (parse_id(call, only_id, &id) != 0 || call_attach(call) != 0)
		return -1;
	return call_return_true(call, profiler_stop(id, &report, &call->error));
}

static int
run_report(struct call *call)
{
	uint32_t id;
	struct report report;
	if (parse_id(call, only_id, &id) != 0 ||
	    profiler_report(id, &report, &call->error) != 0)
		return -1;
	return call_return_json(call, report_to_json(&report));
}

static int
run_dump(struct call *call)
{
	static const char *const known[] = {"format", "path", "id", NULL};
	struct error *error = &call->error;
	const char *name = NULL, *path = NULL;
	uint32_t id;
	if (parse_id(call, known, &id) != 0 ||
	    option_string(call->options, "format", &name, error) != 0 ||
	    option_string(call->options, "path", &path, error) != 0)
		return -1;
	const struct format *format = name == NULL && path != NULL
					      ? format_by_path(path, error)
					      : format_by_name(name, error);
	struct report report;
	if (format == NULL ||
	    profiler_export(id, format, &call->text, &report, error) != 0)
		return -1;
	return path != NULL
		       ? call_return_true(
				 call, file_replace(path, &call->text, error))
		       : call_return_text(call);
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
