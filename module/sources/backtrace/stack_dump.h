/* The stack dumps that the VM asks for. The VM's thread. */
#pragma once

#include <lua.h>

#include "base/buffer.h"
#include "base/error.h"

/** The stack of the coroutine `L`, which is calling us, as text. */
int
profiler_own_stack(lua_State *L, struct buffer *out, struct error *error);
