/* A program with LuaJIT linked in, which runs the script that it is given. */
#include <lauxlib.h>
#include <lualib.h>

int
main(int count, char **words)
{
	lua_State *L = luaL_newstate();
	luaL_openlibs(L);
	return count != 2 || luaL_dofile(L, words[1]);
}
