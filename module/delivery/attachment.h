/*
 * Ties the profiler to the VMs of the process. Called on the VM's thread, with
 * a coroutine that lives as long as the VM and so stands for it.
 */
#pragma once

#include <lua.h>

#include "session/interfaces/subject.h"

/** Comes before every other call to the profiler. Repeating it is harmless. */
void
profiler_init(void);

/**
 * Takes this VM as the first, unless it has been added. Fails with EBUSY if
 * another one is sampled, or `is_served`.
 */
int
profiler_attach(lua_State *vm, bool is_served, struct error *error);

/** Samples this VM beside any others, until it or its thread ends. */
int
profiler_add_vm(lua_State *vm, struct error *error);

/** Fails with EBUSY if it is a further VM. */
int
profiler_check_first(lua_State *vm, struct error *error);

/** Profiles another process from now on, for good. */
void
profiler_replace_subject(const struct subject *other);

/** Lets go of a VM that is being closed, unless it is the last: then true. */
bool
profiler_leave(lua_State *vm);

/** Comes after that. With the last VM, ends all sampling. */
void
profiler_detach(lua_State *vm);
