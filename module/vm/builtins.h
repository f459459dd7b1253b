/* The names of the built-in functions, whose ids differ between builds. */
#pragma once

#include <lua.h>

#include "vm/layout.h"

/** Learns them from a scratch VM. Raises Lua errors there. */
void
builtins_learn(lua_State *scratch, const struct vm *vm);

/** Like `string.gsub`; NULL for an unknown id. Signal-safe. */
const char *
builtin_name(unsigned id);

/** For one written in bytecode, whose chunk has its short name. Signal-safe. */
const char *
builtin_name_by_chunk(const char *chunk);
