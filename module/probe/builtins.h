/* Learns the names of the built-in functions. Runs at the first require. */
#pragma once

#include <lua.h>

#include "vm/layout.h"

/** Raises Lua errors in the scratch VM. */
void
builtins_learn(lua_State *scratch, const struct vm *vm);
