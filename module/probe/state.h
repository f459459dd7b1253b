/* The part of the probe that finds fields of the global state. */
#pragma once

#include <lua.h>

#include "vm/layout.h"

/** Returns NULL, or the reason for which it has failed. */
const char *
probe_state(lua_State *scratch, struct vm *vm);
