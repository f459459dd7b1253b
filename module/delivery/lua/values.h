/* Carries options and reports between Lua and JSON. The VM's thread. */
#pragma once

#include <jansson.h>
#include <lua.h>

#include "base/error.h"

/** An object from a table of options, or from nil. NULL on failure. */
json_t *
options_from_lua(lua_State *L, int index, struct error *error);

void
json_push(lua_State *L, json_t *value);
