/* How Lua functions are shown. Signal-safe. */
#include "reading/vm/lua_label.h"

#include <string.h>

#include "reading/vm/builtins.h"

void
lua_label_init(struct lua_label *label, const struct function_origin *origin,
	       const char *name)
{
	label->is_builtin = origin->first_line == LINE_OF_BUILTIN;
	if (label->is_builtin) {
		label->name = builtin_name_by_chunk(origin->chunk);
		label->file[0] = '\0';
		label->first_line = 0;
		return;
	}
	/* Stripped functions are on line 0 too, but have no lines at all. */
	bool is_main = origin->first_line == 0 && origin->line_count > 0;
	const char *known = *name != '\0' ? name : "anonymous";
	bool has_loader =
		strnlen(name, strlen(MAIN_CHUNK_FROM)) ==
			strlen(MAIN_CHUNK_FROM) &&
		memcmp(name, MAIN_CHUNK_FROM, strlen(MAIN_CHUNK_FROM)) == 0;
	label->name = is_main && !has_loader ? "main chunk" : known;
	label->first_line = origin->first_line;
	lua_chunk_label(label->file, origin->chunk);
}

const char *
lua_builtin_label(unsigned id)
{
	const char *name = builtin_name(id);
	return name != NULL ? name : "[built-in]";
}
