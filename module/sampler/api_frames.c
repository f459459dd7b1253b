/* Lua frames from the VM's public API. Where that API may be used. */
#include "sampler/api_frames.h"

#include <stdio.h>

bool
api_frame_read(lua_State *L, int level, struct api_frame *frame)
{
	lua_Debug info;
	if (!lua_getstack(L, level, &info) || !lua_getinfo(L, "Sln", &info))
		return false;
	struct function_origin *origin = &frame->origin;
	*origin = (struct function_origin){0};
	bool is_c = *info.what == 'C';
	origin->first_line =
		is_c ? LINE_OF_BUILTIN : (uint32_t)info.linedefined;
	origin->line_count = info.lastlinedefined - info.linedefined;
	frame->name = is_c ? NULL : info.name;
	frame->line = info.currentline > 0 ? info.currentline : 0;
	const char *c_name = info.name != NULL ? info.name : "[C function]";
	snprintf(origin->chunk, sizeof(origin->chunk), "%.*s",
		 CHUNK_NAME_MAX - 1, is_c ? c_name : info.source);
	return true;
}
