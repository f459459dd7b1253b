/*
 * twin LIBRARY -e CHUNK: runs Lua in a LuaJIT library that comes with no
 * interpreter of its own, such as nginx's. See module/command/twin.h.
 */
#include <dlfcn.h>
#include <lauxlib.h>
#include <lualib.h>
#include <stddef.h>

#define FROM(library, name) ((__typeof__(name) *)dlsym(library, #name))

int
main(int count, char **words)
{
	void *library =
		count == 4 ? dlopen(words[1], RTLD_NOW | RTLD_GLOBAL) : NULL;
	if (library == NULL || FROM(library, luaL_newstate) == NULL)
		return 2;
	lua_State *L = FROM(library, luaL_newstate)();
	if (L == NULL)
		return 1;
	FROM(library, luaL_openlibs)(L);
	return FROM(library, luaL_loadstring)(L, words[3]) != 0 ||
	       FROM(library, lua_pcall)(L, 0, 0, 0) != 0;
}
