/* How Lua functions are shown. Signal-safe. */
#pragma once

#include "reading/vm/chunk_name.h"

/** Begins the one name that a main chunk can have. The place follows. */
#define MAIN_CHUNK_FROM "main chunk from "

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

/** For a built-in's id. */
const char *
lua_builtin_label(unsigned id);
