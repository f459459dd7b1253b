/* The Lua module through which a traced host gives orders to the stepper. */
#include <lauxlib.h>

#include "order.h"

static long
give(long order, long first, long second, long delay)
{
	long answer;
	__asm__ volatile("int3"
			 : "=a"(answer)
			 : "D"(order), "S"(first), "d"(second), "c"(delay)
			 : "memory");
	return answer;
}

static int
stepped_nothing(lua_State *L)
{
	(void)L;
	return 0;
}

/**
 * run(function, order, operands...) gives the count of signals and a result.
 */
static int
stepped_run(lua_State *L)
{
	static const char *const orders[] = {"end",         "everywhere",
					     "at code",     "at value",
					     "in function", NULL};
	lua_settop(L, 5);
	lua_pushvalue(L, 1);
	give(luaL_checkoption(L, 2, NULL, orders), lua_tointeger(L, 3),
	     lua_tointeger(L, 4), lua_tointeger(L, 5));
	lua_call(L, 0, 1);
	lua_pushinteger(L, give(ORDER_END, 0, 0, 0));
	lua_insert(L, -2);
	return 2;
}

int
luaopen_stepped(lua_State *L)
{
	static const luaL_Reg functions[] = {{"run", stepped_run},
					     {"nothing", stepped_nothing},
					     {NULL, NULL}};
	lua_newtable(L);
	luaL_register(L, NULL, functions);
	return 1;
}
