/* How Lua functions are shown. Signal-safe. */
#include "vm/lua_label.h"

#include <string.h>

#include "vm/builtins.h"

enum { SOURCE_SHOWN_MAX = 48 };

static char *
append(char *to, const char *text, size_t size)
{
	memcpy(to, text, size);
	to[size] = '\0';
	return to + size;
}

void
lua_chunk_label(char file[LUA_FILE_MAX], const char *chunk)
{
	if (*chunk == '@' || *chunk == '=') {
		append(file, chunk + 1, strlen(chunk + 1));
		return;
	}
	while (*chunk == '\n' || *chunk == ' ' || *chunk == '\t' ||
	       *chunk == '\r')
		chunk++;
	size_t size = 0;
	while (size < SOURCE_SHOWN_MAX && (unsigned char)chunk[size] >= ' ')
		size++;
	const char *opening = "[string \"",
		   *closing = chunk[size] != '\0' ? "...\"]" : "\"]";
	append(append(append(file, opening, strlen(opening)), chunk, size),
	       closing, strlen(closing));
}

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

	label->name = is_main ? "main chunk" : known;
	label->first_line = origin->first_line;
	lua_chunk_label(label->file, origin->chunk);
}

const char *
lua_builtin_label(unsigned id)
{
	const char *name = builtin_name(id);
	return name != NULL ? name : "[built-in]";
}
