/* The stack dumps that the VM asks for. The VM's thread. */
#pragma once

#include <lua.h>

#include "base/buffer.h"
#include "base/options.h"

/** The stack of the coroutine `L`, which is calling us, as text. */
int
profiler_own_stack(lua_State *L, struct buffer *out, struct error *error);

int
profiler_on_crash(lua_State *vm, struct options options, struct error *error);
