/* The parts of the probe that have files of their own. */
#pragma once

#include <lua.h>

#include "vm/layout.h"

/** Returns NULL, or the reason for which it has failed. */
const char *
probe_state(lua_State *scratch, struct vm *vm);

/** Raises Lua errors in the scratch VM. */
void
builtins_learn(lua_State *scratch, const struct vm *vm);

/** Finds the functions that traces call to allocate. A miss is no failure. */
void
probe_helpers(lua_State *scratch, struct vm *vm);
