/* Lua frames from the VM's public API. Where that API may be used. */
#include "session/sampler/api_frames.h"

#include <stdio.h>
#include <string.h>

#include "reading/vm/chunk_name.h"

/** As in callee_copy_name(), a key from hidden source is hidden too. */
static bool
is_name_hidden(lua_State *L, int level, const lua_Debug *info)
{
	lua_Debug caller;
	return (strcmp(info->namewhat, "field") == 0 ||
		strcmp(info->namewhat, "method") == 0) &&
	       lua_getstack(L, level + 1, &caller) &&
	       lua_getinfo(L, "S", &caller) && chunk_is_hidden(caller.source);
}

bool
api_frame_read(lua_State *L, int level, struct api_frame *frame)
{
	lua_Debug info;
	if (!lua_getstack(L, level, &info) || !lua_getinfo(L, "Sln", &info))
		return false;
	if (info.name != NULL && is_name_hidden(L, level, &info))
		info.name = NULL;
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
	chunk_note_length(origin->chunk, strlen(info.source));
	return true;
}
