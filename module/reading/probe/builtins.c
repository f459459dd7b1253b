/* Lists a scratch VM's built-in functions. The first require, or the worker. */
#include "reading/probe/steps.h"

#include <lauxlib.h>

/* A function's first name stays, so the usual names come first. */
static const char list_builtins[] =
	"jit.off() -- Executable memory may be forbidden.\n"
	"local note = ...\n"
	"local function library(prefix, functions)\n"
	"  for name, value in pairs(functions or {}) do\n"
	"    if type(value) == 'function' then note(value, prefix .. name) "
	"end\n"
	"  end\n"
	"end\n"
	"local function load(name)\n"
	"  local opener = package.preload[name]\n"
	"  return package.loaded[name] or opener and opener(name)\n"
	"end\n"
	"library('', _G)\n"
	"note(ipairs({}), 'ipairs')\n"
	"note(string.gmatch('', ''), 'string.gmatch')\n"
	"note(coroutine.wrap(library), 'coroutine.wrap')\n"
	"note(io.stdin:lines(), 'file:lines')\n"
	"for name in ('string table math coroutine io os debug bit jit jit.opt "
	"'\n"
	"    .. 'jit.util jit.profile ffi misc'):gmatch('%S+') do\n"
	"  library(name .. '.', load(name))\n"
	"end\n"
	"for _, name in ipairs({'table.new', 'table.clear'}) do\n"
	"  note(load(name), name)\n"
	"end\n"
	"library('file:', getmetatable(io.stdin))\n"
	"local ffi, buffer = load('ffi'), load('string.buffer')\n"
	"if ffi then\n"
	"  library('ffi.', debug.getmetatable(ffi.new('int')))\n"
	"  library('ffi.C.', debug.getmetatable(ffi.C))\n"
	"end\n"
	"if buffer then\n"
	"  library('buffer.', buffer)\n"
	"  library('buffer:', debug.getmetatable(buffer.new()))\n"
	"end\n";

struct visit {
	const struct vm *vm;
	builtin_visitor *visit;
};

static int
note_builtin(lua_State *L)
{
	const struct visit *visit = lua_touserdata(L, lua_upvalueindex(1));
	if (lua_isfunction(L, 1))
		visit->visit(visit->vm, (uintptr_t)lua_topointer(L, 1),
			     lua_tostring(L, 2));
	return 0;
}

void
builtins_visit(lua_State *scratch, const struct vm *vm, builtin_visitor *visit)
{
	if (luaL_loadstring(scratch, list_builtins) != 0)
		lua_error(scratch);
	*(struct visit *)lua_newuserdata(scratch, sizeof(struct visit)) =
		(struct visit){vm, visit};
	lua_pushcclosure(scratch, note_builtin, 1);
	lua_call(scratch, 1, 0);
}
