/*
 * Names Lua functions. A prototype holds no name, so it comes from the line of
 * the source file that defines it, or else from a caller. Reads files; any
 * thread.
 */
#pragma once

#include "base/buffer.h"
#include "profile/profile.h"
#include "vm/proto.h"

/** The file that was read last. All zeroes is empty. */
struct source_cache {
	char chunk[CHUNK_NAME_MAX];
	struct buffer text;
	/**
	 * It has not changed since the process began, so it is what was loaded.
	 */
	bool is_trusted;
};

void
source_cache_destroy(struct source_cache *cache);

/**
 * Copies the name under which the source defines the function, which is empty
 * for an anonymous one. A file that may have changed counts only if it agrees
 * with `caller_name`, which may be empty. Returns false if it cannot tell.
 */
bool
lua_name_from_source(struct source_cache *cache,
		     const struct function_origin *origin,
		     const char *caller_name, char name[FUNCTION_NAME_MAX]);

enum { LUA_FILE_MAX = CHUNK_NAME_MAX };

/** How a function is shown. */
struct lua_label {
	enum function_kind kind;
	const char *name;
	char file[LUA_FILE_MAX];
	uint32_t first_line;
};

/** `name` may be empty. The label refers to it and to `origin`. Signal-safe. */
void
lua_label_init(struct lua_label *label, const struct function_origin *origin,
	       const char *name);

/** Follows Lua's own messages, but never shortens a path. Signal-safe. */
void
lua_chunk_label(char file[LUA_FILE_MAX], const char *chunk);

/** For a built-in's id. Signal-safe. */
const char *
lua_builtin_label(unsigned id);
