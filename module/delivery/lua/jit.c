/* The compiler's report, for Lua. The VM's thread. */

#include "delivery/lua/call.h"

/* In the registry: the code of jit.attach(), and the function to follow it. */
#define ATTACH_CODE "ljprof.attach_code"
#define AFTER_ATTACH "ljprof.after_attach"

static int
attach_and_tell(lua_State *L)
{
	lua_getfield(L, LUA_REGISTRYINDEX, ATTACH_CODE);
	lua_CFunction attach = lua_tocfunction(L, -1);
	lua_pop(L, 1);
	int result_count = attach(L);
	lua_getfield(L, LUA_REGISTRYINDEX, AFTER_ATTACH);
	lua_call(L, 0, 0);
	return result_count;
}

/** The object of a C function holds the address of its code, after a header. */
static void
replace_code(lua_State *L, int index, lua_CFunction code)
{
	lua_CFunction old = lua_tocfunction(L, index),
		      *word = (lua_CFunction *)lua_topointer(L, index);
	while (*word != old)
		word++;
	*word = code;
}

/**
 * follow_attach(nil, attach, after): each call of `attach` ends with one of
 * `after`, until that is nil. It changes the function itself, since anyone may
 * have saved it. Returns false unless it is written in C.
 */
static int
run_follow_attach(struct call *call)
{
	enum { ATTACH = 2, AFTER };
	lua_State *L = call->L;
	lua_settop(L, AFTER);
	lua_CFunction code = lua_tocfunction(L, ATTACH);
	if (code == attach_and_tell && lua_isnil(L, AFTER)) {
		lua_getfield(L, LUA_REGISTRYINDEX, ATTACH_CODE);
		replace_code(L, ATTACH, lua_tocfunction(L, -1));
	} else if (code != NULL && code != attach_and_tell &&
		   lua_isfunction(L, AFTER)) {
		lua_setfield(L, LUA_REGISTRYINDEX, AFTER_ATTACH);
		lua_pushcfunction(L, code);
		lua_setfield(L, LUA_REGISTRYINDEX, ATTACH_CODE);
		replace_code(L, ATTACH, attach_and_tell);
	}
	lua_pushboolean(L, code != NULL);
	return 1;
}

const struct binding jit_bindings[] = {
	{"follow_attach", .run = run_follow_attach},
	{0},
};
