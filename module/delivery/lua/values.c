/* Carries options and reports between Lua and JSON. The VM's thread. */
#include "delivery/lua/values.h"

#include <errno.h>
#include <lauxlib.h>
#include <math.h>
#include <stdbool.h>

/** A table of options, and a table as an option's value. */
enum { DEPTH_MAX = 2, ITEMS_MAX = 256 };

static json_t *
value_from_lua(lua_State *L, const char *option, int depth,
	       struct error *error);

/** Adds the key and the value on top of the stack to an array or an object. */
static int
add_member(lua_State *L, json_t *table, const char *option, int depth,
	   struct error *error)
{
	bool is_list = json_is_array(table);
	if (lua_type(L, -2) != (is_list ? LUA_TNUMBER : LUA_TSTRING) ||
	    json_array_size(table) + json_object_size(table) == ITEMS_MAX)
		return option == NULL
			       ? error_set(error, EINVAL,
					   "options must be a table of names "
					   "and values")
			       : error_set(error, EINVAL,
					   "option '%.60s' must be a short "
					   "list, or have only names as keys",
					   option);
	const char *key = is_list ? NULL : lua_tostring(L, -2);
	json_t *value = value_from_lua(L, option != NULL ? option : key,
				       depth + 1, error);
	if (value == NULL)
		return -1;
	int status = is_list ? json_array_append_new(table, value)
			     : json_object_set_new_nocheck(table, key, value);
	return status != 0 ? error_out_of_memory(error) : 0;
}

static bool
top_is_list(lua_State *L)
{
	lua_pushnil(L);
	if (!lua_next(L, -2))
		return true;
	lua_pop(L, 2);
	return lua_objlen(L, -1) > 0;
}

static json_t *
table_from_lua(lua_State *L, const char *option, int depth, struct error *error)
{
	json_t *table =
		option != NULL && top_is_list(L) ? json_array() : json_object();
	int top = lua_gettop(L);
	for (lua_pushnil(L); table != NULL && lua_next(L, top); lua_pop(L, 1)) {
		if (add_member(L, table, option, depth, error) != 0) {
			json_decref(table);
			table = NULL;
		}
	}
	lua_settop(L, top);
	return table;
}

/** Of the top of the stack. The error is set to "out of memory" beforehand. */
static json_t *
value_from_lua(lua_State *L, const char *option, int depth, struct error *error)
{
	int type = lua_type(L, -1);
	if (type == LUA_TBOOLEAN)
		return json_boolean(lua_toboolean(L, -1));
	if (type == LUA_TNUMBER && isfinite(lua_tonumber(L, -1)))
		return json_real(lua_tonumber(L, -1));
	if (type == LUA_TSTRING)
		return json_stringn_nocheck(lua_tostring(L, -1),
					    lua_objlen(L, -1));
	if (type == LUA_TTABLE && depth < DEPTH_MAX)
		return table_from_lua(L, option, depth, error);
	if (type == LUA_TNUMBER)
		error_set(error, EINVAL,
			  "option '%.60s' is %g, but must be a finite number",
			  option, lua_tonumber(L, -1));
	else
		error_set(error, EINVAL,
			  "option '%.60s' holds a %s, but must be a number, a "
			  "string, a boolean or a flat table",
			  option, luaL_typename(L, -1));
	return NULL;
}

json_t *
options_from_lua(lua_State *L, int index, struct error *error)
{
	error_out_of_memory(error);
	if (lua_isnoneornil(L, index))
		return json_object();
	if (!lua_istable(L, index)) {
		error_set(error, EINVAL, "options must be a table, not a %s",
			  luaL_typename(L, index));
		return NULL;
	}
	lua_pushvalue(L, index);
	json_t *options = table_from_lua(L, NULL, 0, error);
	lua_pop(L, 1);
	return options;
}

void
json_push(lua_State *L, json_t *value)
{
	if (json_is_object(value)) {
		lua_newtable(L);
		for (void *at = json_object_iter(value); at != NULL;
		     at = json_object_iter_next(value, at)) {
			json_push(L, json_object_iter_value(at));
			lua_setfield(L, -2, json_object_iter_key(at));
		}
	} else if (json_is_array(value)) {
		lua_newtable(L);
		for (size_t i = 0; i < json_array_size(value); i++) {
			json_push(L, json_array_get(value, i));
			lua_rawseti(L, -2, (int)i + 1);
		}
	} else if (json_is_string(value)) {
		lua_pushstring(L, json_string_value(value));
	} else if (json_is_number(value)) {
		lua_pushnumber(L, json_number_value(value));
	} else {
		lua_pushboolean(L, json_is_true(value));
	}
}
