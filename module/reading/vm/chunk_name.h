/*
 * How chunks and their functions are shown. One that was loaded without a name
 * has its source for a name, and that may hold any secret. Signal-safe.
 */
#pragma once

#include "reading/vm/proto.h"

enum { LUA_FILE_MAX = CHUNK_NAME_MAX };

/** For the whole process, since each output has to name a chunk alike. */
extern _Atomic bool chunk_shows_source;

/** Whether the name may be source, and that is not to be shown. */
bool
chunk_is_hidden(const char *chunk);

/** Follows Lua's own messages, but never shortens a path. */
void
lua_chunk_label(char file[LUA_FILE_MAX], const char *chunk);

/** Writes `file:line`, without the directory. */
void
chunk_write_place(const struct vm *vm, uintptr_t proto, uint32_t line, char *to,
		  size_t size);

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
