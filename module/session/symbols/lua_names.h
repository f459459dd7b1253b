/*
 * Names Lua functions. A prototype holds no name, so it comes from the line of
 * the source file that defines it, or else from a caller. Reads files; any
 * thread.
 */
#pragma once

#include "base/buffer.h"
#include "reading/vm/chunk_name.h"

/** The file that was read last. All zeroes is empty. */
struct source_cache {
	char chunk[CHUNK_NAME_MAX];
	struct buffer text;
	/**
	 * It has not changed since the process began, so it is what was loaded.
	 */
	bool is_trusted;
	/** The errno value of a lack that spoilt the latest lookup, or 0. */
	int shortage;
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
