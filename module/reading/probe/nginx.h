/*
 * Finds the layout of nginx by handing made-up structures to functions that it
 * exports. It needs no request, and touches nothing of the server's.
 */
#pragma once

#include <lua.h>

/** After vm_probe(), for each VM, since a reload can renumber the modules. */
void
nginx_probe(void);

/** Makes nginx the host, if this is its http module's VM. The VM's thread. */
void
nginx_adopt(lua_State *L);
