/* Lua frames as the VM's public API tells them. Where that API may be used. */
#pragma once

#include <lua.h>

#include "reading/vm/proto.h"

struct api_frame {
	/** A C function shows as a built-in, under the name of its call. */
	struct function_origin origin;
	/** NULL if it has none. It is wrong after a tail call. */
	const char *name;
	uint32_t line;
};

/** Returns false past the outermost frame. */
bool
api_frame_read(lua_State *L, int level, struct api_frame *frame);
