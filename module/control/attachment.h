/*
 * Ties the profiler to one VM of the process. Called on the VM's thread, with a
 * coroutine that lives as long as the VM and so stands for it.
 */
#pragma once

#include <lua.h>

#include "base/buffer.h"
#include "base/options.h"
#include "remote/remote.h"

/** Comes before every other call to the profiler. Repeating it is harmless. */
void
profiler_init(void);

/**
 * Takes this VM. Fails with EBUSY if another one is sampled, or `is_served`.
 */
int
profiler_attach(lua_State *vm, bool is_served, struct error *error);

/** Takes another process instead, for good. */
int
profiler_attach_process(struct remote_options options, struct error *error);

bool
profiler_is_attached(lua_State *vm);

/** Ends all sampling of a VM that is being closed. */
void
profiler_detach(lua_State *vm);

/** The stack of the coroutine `L`, which is calling us, as text. */
int
profiler_own_stack(lua_State *L, struct buffer *out, struct error *error);

int
profiler_on_crash(lua_State *vm, struct options options, struct error *error);
