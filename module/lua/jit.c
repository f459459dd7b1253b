/* The compiler's report, for Lua. The VM's thread. */
#include "control/compiler.h"
#include "control/profiler.h"
#include "lua/call.h"

static int
check_no_options(struct call *call)
{
	static const char *const known[] = {NULL};
	return options_check_known(call->options, known, &call->error);
}

/** For a role's validate(), which must have no effects. */
static int
run_check_jit(struct call *call)
{
	return call_return_true(call, check_no_options(call));
}

static int
run_jit_start(struct call *call)
{
	if (check_no_options(call) != 0 || call_attach(call) != 0)
		return -1;
	return call_return_true(call, compiler_start(false, &call->error));
}

static int
run_jit_stop(struct call *call)
{
	if (check_no_options(call) != 0 || call_attach(call) != 0)
		return -1;
	return call_return_true(call, compiler_stop(&call->error));
}

static int
run_jit_report(struct call *call)
{
	if (check_no_options(call) != 0)
		return -1;
	json_t *report = profiler_jit_report(&call->error);
	return report != NULL ? call_return_json(call, report) : -1;
}

const struct binding jit_bindings[] = {
	{"check_jit", .run = run_check_jit},
	{"jit_start", .run = run_jit_start},
	{"jit_stop", .run = run_jit_stop},
	{"jit_report", .run = run_jit_report},
	{0},
};
