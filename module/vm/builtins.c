/* The names of the built-in functions. Written once, at the first require. */
#include "vm/builtins.h"

#include <lauxlib.h>
#include <stdio.h>
#include <string.h>

#include "vm/frames.h"

enum { NAME_SIZE = 32, IN_BYTECODE_MAX = 16 };

static char names[VM_ID_COUNT][NAME_SIZE];
static char names_in_bytecode[IN_BYTECODE_MAX][NAME_SIZE];
static int in_bytecode_count;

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

static int
note_builtin(lua_State *L)
{
	const struct vm *vm = lua_touserdata(L, lua_upvalueindex(1));
	struct lua_frame frame;
	if (!lua_isfunction(L, 1) ||
	    !frame_from_function(vm, (uintptr_t)lua_topointer(L, 1), &frame))
		return 0;
	char *name = names[frame.id];
	if (frame.id == VM_ID_LUA && in_bytecode_count < IN_BYTECODE_MAX)
		name = names_in_bytecode[in_bytecode_count++];
	else if (frame.id <= VM_ID_C)
		return 0;
	if (*name == '\0')
		snprintf(name, NAME_SIZE, "%s", lua_tostring(L, 2));
	return 0;
}

void
builtins_learn(lua_State *scratch, const struct vm *vm)
{
	if (luaL_loadstring(scratch, list_builtins) != 0)
		lua_error(scratch);
	*(struct vm *)lua_newuserdata(scratch, sizeof(*vm)) = *vm;
	lua_pushcclosure(scratch, note_builtin, 1);
	lua_call(scratch, 1, 0);
}

const char *
builtin_name(unsigned id)
{
	return id < VM_ID_COUNT && names[id][0] != '\0' ? names[id] : NULL;
}

const char *
builtin_name_by_chunk(const char *chunk)
{
	for (int i = 0; i < in_bytecode_count; i++) {
		const char *dot = strchr(names_in_bytecode[i], '.');
		if (dot != NULL && strcmp(dot + 1, chunk) == 0)
			return names_in_bytecode[i];
	}
	return chunk;
}
