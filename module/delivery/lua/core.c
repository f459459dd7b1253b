/* The entry point of `ljprof.core`. Runs on the VM's thread. */
#include <errno.h>
#include <lauxlib.h>

#include "base/os/environment.h"
#include "base/util.h"
#include "delivery/lua/call.h"
#include "delivery/lua/values.h"
#include "delivery/lua/vm_handle.h"
#include "session/interfaces/kinds.h"

static int
dispatch(lua_State *L)
{
	const struct binding *binding = lua_touserdata(L, lua_upvalueindex(2));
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

void
bindings_add(lua_State *L, int vm, const struct binding *list, int origin)
{
	for (; list->name != NULL; list++) {
		lua_pushvalue(L, vm);
		struct binding *copy = lua_newuserdata(L, sizeof(*copy));
		*copy = *list;
		copy->origin = MAX(origin, (int)list->origin);
		lua_pushcclosure(L, dispatch, 2);
		lua_setfield(L, -2, list->name);
	}
}

/** Each kind's functions and what the Lua half needs to know, also by name. */
static void
push_kinds(lua_State *L, int vm)
{
	lua_newtable(L);
	for (int i = 0; i < KIND_COUNT; i++) {
		lua_newtable(L);
		bindings_add(L, vm, kind_bindings, i);
		lua_pushstring(L, kinds[i]->name);
		lua_setfield(L, -2, "name");
		lua_pushboolean(L, kinds[i]->options != NULL);
		lua_setfield(L, -2, "starts");
		lua_pushboolean(L, kinds[i]->query_options != NULL);
		lua_setfield(L, -2, "dumps");
		if (kinds[i]->name != NULL) {
			lua_pushvalue(L, -1);
			lua_setfield(L, -3, kinds[i]->name);
		}
		lua_rawseti(L, -2, i + 1);
	}
}

int
luaopen_ljprof_core(lua_State *L)
{
	vm_handle_push(L);
	int vm = lua_gettop(L);
	lua_newtable(L);
	vm_handle_push_key(L, "labels");
	lua_setfield(L, -2, "labels_key");
	lua_pushstring(L, LJPROF_VERSION);
	lua_setfield(L, -2, "version");
	const struct binding *const lists[] = {
		kind_bindings,   profile_bindings, server_bindings,
		script_bindings, jitdump_bindings, label_bindings,
		jit_bindings};
	for (size_t i = 0; i < lengthof(lists); i++)
		bindings_add(L, vm, lists[i], 0);
	push_kinds(L, vm);
	lua_setfield(L, -2, "kinds");
	return 1;
}
