/*
 * A Lua module that looks at the VM's allocator, and wraps it as memprof does.
 */
#include <lauxlib.h>
#include <lualib.h>
#include <stdbool.h>

static lua_Alloc wrapped, at_close;

static void *
pass_on(void *data, void *block, size_t old_size, size_t size)
{
	return wrapped(data, block, old_size, size);
}

static int
current(lua_State *L)
{
	lua_pushfstring(L, "%p", (void *)lua_getallocf(L, NULL));
	return 1;
}

static int
wrap(lua_State *L)
{
	void *data;
	wrapped = lua_getallocf(L, &data);
	lua_setallocf(L, pass_on, data);
	return 0;
}

static int
unwrap(lua_State *L)
{
	void *data;
	lua_getallocf(L, &data);
	lua_setallocf(L, wrapped, data);
	return 0;
}

static int
note_allocator(lua_State *L)
{
	at_close = lua_getallocf(L, NULL);
	return 0;
}

/**
 * Runs source in a new VM, which must wrap its allocator and yet close with its
 * own.
 */
static int
closes_with_own(lua_State *L)
{
	lua_State *other = luaL_newstate();
	lua_Alloc own = lua_getallocf(other, NULL);
	luaL_openlibs(other);
	/* The oldest finalizer runs last. */
	lua_newuserdata(other, 1);
	lua_newtable(other);
	lua_pushcfunction(other, note_allocator);
	lua_setfield(other, -2, "__gc");
	lua_setmetatable(other, -2);
	bool was_wrapped = luaL_dostring(other, luaL_checkstring(L, 1)) == 0 &&
			   lua_getallocf(other, NULL) != own;
	lua_close(other);
	lua_pushboolean(L, was_wrapped && at_close == own);
	return 1;
}

int
luaopen_allocator(lua_State *L);

int
luaopen_allocator(lua_State *L)
{
	static const luaL_Reg functions[] = {
		{"current", current},
		{"wrap", wrap},
		{"unwrap", unwrap},
		{"closes_with_own", closes_with_own},
		{0}};
	lua_newtable(L);
	luaL_register(L, NULL, functions);
	return 1;
}
