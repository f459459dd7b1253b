/* The entry point of `ljprof.core`. Runs on the VM's thread. */
#include <errno.h>
#include <lauxlib.h>

#include "base/util.h"
#include "control/attachment.h"
#include "lua/call.h"
#include "lua/values.h"

static const struct binding *const bindings[] = {
	profile_bindings, server_bindings, file_bindings, jitdump_bindings};

static int
dispatch(lua_State *L)
{
	const struct binding *binding =
		&bindings[lua_tointeger(L, lua_upvalueindex(2))]
			 [lua_tointeger(L, lua_upvalueindex(3))];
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
	lua_newtable(L);
	for (int list = 0; list < (int)lengthof(bindings); list++) {
		for (int i = 0; bindings[list][i].name != NULL; i++) {
			lua_pushvalue(L, -2);
			lua_pushinteger(L, list);
			lua_pushinteger(L, i);
			lua_pushcclosure(L, dispatch, 3);
			lua_setfield(L, -2, bindings[list][i].name);
		}
	}
	return 1;
}
