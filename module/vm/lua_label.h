/* How Lua functions are shown. Signal-safe. */
#pragma once

#include "vm/proto.h"

enum { LUA_FILE_MAX = CHUNK_NAME_MAX };

/** How a function is shown. */
struct lua_label {
	bool is_builtin;
	const char *name;
	char file[LUA_FILE_MAX];
	uint32_t first_line;
};

/** `name` may be empty. The label refers to it and to `origin`. */
void
lua_label_init(struct lua_label *label, const struct function_origin *origin,
	       const char *name);

/** Follows Lua's own messages, but never shortens a path. */
void
lua_chunk_label(char file[LUA_FILE_MAX], const char *chunk);

/** For a built-in's id. */
const char *
lua_builtin_label(unsigned id);
