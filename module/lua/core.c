/* The Lua binding, `ljprof.core`. Runs on the VM's thread. */
#include <errno.h>
#include <lauxlib.h>

#include "base/file.h"
#include "base/util.h"
#include "control/attachment.h"
#include "control/profiler.h"
#include "http/server.h"
#include "lua/values.h"
#include "sampler/errand.h"

/** One call from Lua. It returns the number of results, or -1. */
struct call {
	lua_State *L;
	/** The coroutine that stands for the VM. */
	lua_State *vm;
	struct options options;
	struct buffer text;
	struct error error;
};

struct binding {
	const char *name;
	int (*run)(struct call *call);
};

static int
return_true(struct call *call, int status)
{
	lua_pushboolean(call->L, true);
	return status == 0 ? 1 : -1;
}

static int
return_text(struct call *call)
{
	lua_pushlstring(call->L, buffer_text(&call->text), call->text.size);
	return 1;
}

static int
return_server(struct call *call, const struct server_info *server)
{
	lua_createtable(call->L, 0, 3);
	lua_pushinteger(call->L, server->serial);
	lua_setfield(call->L, -2, "serial");
	lua_pushinteger(call->L, server->port);
	lua_setfield(call->L, -2, "port");
	lua_pushstring(call->L, server->url);
	lua_setfield(call->L, -2, "url");
	return 1;
}

static int
attach(struct call *call)
{
	struct server_info server;
	return profiler_attach(call->vm,
			       server_current(&server, &call->error) == 0,
			       &call->error);
}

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
	    attach(call) != 0)
		return -1;
	return return_true(call,
			   profiler_start(&options, &report, &call->error));
}

static int
run_stop(struct call *call)
{
	uint32_t id;
	struct report report;
	if (parse_id(call, only_id, &id) != 0 || attach(call) != 0)
		return -1;
	return return_true(call, profiler_stop(id, &report, &call->error));
}

static int
run_report(struct call *call)
{
	uint32_t id;
	struct report report;
	if (parse_id(call, only_id, &id) != 0 ||
	    profiler_report(id, &report, &call->error) != 0)
		return -1;
	json_t *json = report_to_json(&report);
	if (json == NULL)
		return error_out_of_memory(&call->error);
	json_push(call->L, json);
	json_decref(json);
	return 1;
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
	return path != NULL ? return_true(call, file_replace(path, &call->text,
							     error))
			    : return_text(call);
}

static int
run_stack(struct call *call)
{
	return profiler_own_stack(call->L, &call->text, &call->error) == 0
		       ? return_text(call)
		       : -1;
}

static int
run_on_crash(struct call *call)
{
	return return_true(
		call, profiler_on_crash(call->vm, call->options, &call->error));
}

static int
run_serve(struct call *call)
{
	struct server_info server;
	if (attach(call) != 0 ||
	    server_start(call->options, &server, &call->error) != 0)
		return -1;
	return return_server(call, &server);
}

static int
run_server(struct call *call)
{
	struct server_info server;
	return server_current(&server, &call->error) == 0
		       ? return_server(call, &server)
		       : -1;
}

static int
run_close(struct call *call)
{
	int64_t serial = 0;
	if (option_integer(call->options, "serial", 1, UINT32_MAX, &serial,
			   &call->error) != 0)
		return -1;
	if (!server_close(serial))
		return error_set(&call->error, EINVAL,
				 "this server is closed already");
	return return_true(call, 0);
}

/** For a fiber of an event loop: runs errands, and says what to wait on next.
 */
static int
run_errands(struct call *call)
{
	errand_serve(call->vm);
	lua_pushinteger(call->L, errand_descriptor());
	return 1;
}

static const struct binding bindings[] = {
	{"start", run_start},   {"stop", run_stop},
	{"report", run_report}, {"dump", run_dump},
	{"stack", run_stack},   {"on_crash", run_on_crash},
	{"serve", run_serve},   {"server", run_server},
	{"close", run_close},   {"errands", run_errands},
};

static int
dispatch(lua_State *L)
{
	const struct binding *binding =
		&bindings[lua_tointeger(L, lua_upvalueindex(2))];
	struct call call = {.L = L, .vm = lua_tothread(L, lua_upvalueindex(1))};
	json_t *options = options_from_lua(L, 1, &call.error);
	call.options.values = options;
	int result_count = options != NULL ? binding->run(&call) : -1;
	json_decref(options);
	buffer_destroy(&call.text);
	if (result_count >= 0)
		return result_count;
	/* As with misc.sysprof, a call at the wrong time is a misuse. */
	bool is_misuse =
		call.error.code == EALREADY || call.error.code == ESRCH;
	lua_pushnil(L);
	lua_pushstring(L, call.error.message);
	lua_pushinteger(L, is_misuse ? EINVAL : call.error.code);
	return 3;
}

static int
on_vm_close(lua_State *L)
{
	lua_State *vm = lua_tothread(L, lua_upvalueindex(1));
	if (profiler_is_attached(vm))
		server_close(0);
	profiler_detach(vm);
	return 0;
}

/** By address, since a second copy of this library needs entries of its own. */
static void
push_key(lua_State *L, const char *name)
{
	lua_pushfstring(L, "ljprof.%s.%p", name, (const void *)bindings);
}

/** Pushes the coroutine that stands for this VM, also after a reload. */
static void
push_vm(lua_State *L)
{
	push_key(L, "vm");
	lua_rawget(L, LUA_REGISTRYINDEX);
	if (lua_isthread(L, -1))
		return;
	lua_newthread(L);
	int vm = lua_gettop(L);
	push_key(L, "vm");
	lua_pushvalue(L, vm);
	lua_rawset(L, LUA_REGISTRYINDEX);
	/* The registry goes last, so this finalizer runs in lua_close(). */
	push_key(L, "guard");
	lua_newuserdata(L, 1);
	lua_newtable(L);
	lua_pushvalue(L, vm);
	lua_pushcclosure(L, on_vm_close, 1);
	lua_setfield(L, -2, "__gc");
	lua_setmetatable(L, -2);
	lua_rawset(L, LUA_REGISTRYINDEX);
}

int
luaopen_ljprof_core(lua_State *L);

int
luaopen_ljprof_core(lua_State *L)
{
	profiler_init();
	push_vm(L);
	lua_createtable(L, 0, lengthof(bindings));
	for (size_t i = 0; i < lengthof(bindings); i++) {
		lua_pushvalue(L, -2);
		lua_pushinteger(L, (lua_Integer)i);
		lua_pushcclosure(L, dispatch, 2);
		lua_setfield(L, -2, bindings[i].name);
	}
	return 1;
}
