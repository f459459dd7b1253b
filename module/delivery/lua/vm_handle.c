/* Ties the profiler to the life of a VM. The VM's thread. */
#include "delivery/lua/vm_handle.h"

#include <errno.h>

#include "base/os/environment.h"
#include "delivery/attachment.h"
#include "delivery/server/server.h"
#include "sources/jitdump/jitdump.h"

static char library_mark;

static int
on_vm_close(lua_State *L)
{
	lua_State *vm = lua_tothread(L, lua_upvalueindex(1));
	if (profiler_leave(vm))
		server_close(SERVER_AT_EXIT);
	profiler_detach(vm);
	struct error ignored;
	jitdump_stop(vm, &ignored);
	vm_handle_push_key(L, "guard");
	lua_pushnil(L);
	lua_rawset(L, LUA_REGISTRYINDEX);
	return 0;
}

void
vm_handle_push_key(lua_State *L, const char *name)
{
	lua_pushfstring(L, "ljprof.%s.%p", name, (const void *)&library_mark);
}

lua_State *
vm_handle_push(lua_State *L)
{
	environment_refresh();
	profiler_init();
	vm_handle_push_key(L, "vm");
	lua_rawget(L, LUA_REGISTRYINDEX);
	if (lua_isthread(L, -1))
		return lua_tothread(L, -1);
	lua_pop(L, 1);
	lua_newthread(L);
	int vm = lua_gettop(L);
	vm_handle_push_key(L, "vm");
	lua_pushvalue(L, vm);
	lua_rawset(L, LUA_REGISTRYINDEX);
	/* The registry goes last, so this finalizer runs in lua_close(). */
	vm_handle_push_key(L, "guard");
	lua_newuserdata(L, 1);
	lua_newtable(L);
	lua_pushvalue(L, vm);
	lua_pushcclosure(L, on_vm_close, 1);
	lua_setfield(L, -2, "__gc");
	lua_setmetatable(L, -2);
	lua_rawset(L, LUA_REGISTRYINDEX);
	return lua_tothread(L, vm);
}

int
vm_handle_check_open(lua_State *L, struct error *error)
{
	vm_handle_push_key(L, "guard");
	lua_rawget(L, LUA_REGISTRYINDEX);
	bool is_open = !lua_isnil(L, -1);
	lua_pop(L, 1);
	return is_open ? 0 : error_set(error, ENODEV, "the VM is being closed");
}

int
vm_handle_attach(lua_State *vm, struct error *error)
{
	struct server_info server;
	return profiler_attach(vm, server_current(&server, error) == 0, error);
}
