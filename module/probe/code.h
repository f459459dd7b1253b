/* The part of the probe that maps the interpreter's code and native frame. */
#pragma once

#include <lua.h>

#include "vm/layout.h"

/** Returns NULL, or the reason for which it has failed. */
const char *
probe_code(lua_State *scratch, struct vm *vm);
