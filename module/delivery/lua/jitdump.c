/* The files for Linux perf, for Lua. The VM's thread. */
#include "sources/jitdump/jitdump.h"

#include "delivery/lua/call.h"

static int
run_jitdump_start(struct call *call)
{
	static const char *const known[] = {"dir", "map", NULL};
	const char *directory = ".";
	bool with_map = false;
	if (call_check_open(call) != 0 ||
	    options_check_known(call->options, known, &call->error) != 0 ||
	    option_string(call->options, "dir", &directory, &call->error) !=
		    0 ||
	    option_boolean(call->options, "map", &with_map, &call->error) != 0)
		return -1;
	return call_return_true(call, jitdump_start(call->vm, directory,
						    with_map, &call->error));
}

/** jitdump_trace(nil, number), or with no number after a flush. */
static int
run_jitdump_trace(struct call *call)
{
	if (lua_isnumber(call->L, 2))
		jitdump_add_trace(call->vm, lua_tointeger(call->L, 2));
	else
		jitdump_forget_traces(call->vm);
	return 0;
}

static int
run_jitdump_stop(struct call *call)
{
	return call_return_true(call, jitdump_stop(call->vm, &call->error));
}

const struct binding jitdump_bindings[] = {
	{"jitdump_start", .run = run_jitdump_start},
	{"jitdump_trace", .run = run_jitdump_trace},
	{"jitdump_stop", .run = run_jitdump_stop},
	{0},
};
