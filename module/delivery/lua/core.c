/* The entry point of `ljprof.core`. Runs on the VM's thread. */
#include <errno.h>
#include <lauxlib.h>

#include "base/os/environment.h"
#include "base/util.h"
#include "delivery/lua/call.h"
#include "delivery/lua/values.h"
#include "delivery/lua/vm_handle.h"

static const struct binding *const bindings[] = {
	profile_bindings, server_bindings,    file_bindings,
	jitdump_bindings, label_bindings,     jit_bindings,
	remote_bindings,  diagnosis_bindings, interrupt_bindings};

static int
dispatch(lua_State *L)
{
	const struct binding *binding =
		&bindings[lua_tointeger(L, lua_upvalueindex(2))]
			 [lua_tointeger(L, lua_upvalueindex(3))];
	struct call call = {.L = L,
			    .vm = lua_tothread(L, lua_upvalueindex(1)),
			    .origin = binding->origin};
	environment_refresh();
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

int
luaopen_ljprof_core(lua_State *L);

int
luaopen_ljprof_core(lua_State *L)
{
	vm_handle_push(L);
	lua_newtable(L);
	vm_handle_push_key(L, "labels");
	lua_setfield(L, -2, "labels_key");
	lua_pushstring(L, LJPROF_VERSION);
	lua_setfield(L, -2, "version");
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
