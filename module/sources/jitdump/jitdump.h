/*
 * Tells Linux perf about compiled code: jit-PID.dump for `perf inject --jit`,
 * and /tmp/perf-PID.map for `perf report` alone. The VM's thread.
 */
#pragma once

#include <lua.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/** Opens the files, and describes the traces that exist. */
int
jitdump_start(lua_State *vm, const char *directory, bool with_map,
	      struct error *error);

/** Describes a new trace. A failure is kept for jitdump_stop(). */
void
jitdump_add_trace(lua_State *vm, uint32_t number);

/** After a flush of all traces. */
void
jitdump_forget_traces(lua_State *vm);

int
jitdump_stop(lua_State *vm, struct error *error);

void
jitdump_after_fork(void);
