/*
 * Saves a profile however its process ends: by return, error, exit, SIGINT,
 * SIGTERM or SIGHUP. For `ljprof run`, so it tells standard error what it did.
 */
#pragma once

#include <lua.h>

#include "session/query.h"

/** On the VM's thread, once in a process. The path is absolute. */
int
save_on_exit_arm(lua_State *vm, const struct query *query, const char *path,
		 struct error *error);
