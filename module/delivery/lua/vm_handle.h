/* Stands for a VM, and lets go of it when it closes. The VM's thread. */
#pragma once

#include <lua.h>

#include "base/error.h"

/**
 * Pushes a coroutine that lives as long as the VM: the same one each time, also
 * after a reload. May raise an error for lack of memory.
 */
lua_State *
vm_handle_push(lua_State *L);

/**
 * Pushes a key for the registry, which a second copy of this library does not
 * share.
 */
void
vm_handle_push_key(lua_State *L, const char *name);

/**
 * Fails in a finalizer that lua_close() runs after ours: nothing would undo a
 * tie that it made.
 */
int
vm_handle_check_open(lua_State *L, struct error *error);

/** Makes the anchor's VM one that is profiled. */
int
vm_handle_attach(lua_State *vm, struct error *error);
