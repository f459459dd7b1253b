/* How Lua functions and chunks are shown. Signal-safe. */
#include <string.h>

#include "profile/lua_names.h"
#include "vm/builtins.h"

enum { SOURCE_SHOWN_MAX = 48 };

static char *
append(char *to, const char *text, size_t size)
{
	memcpy(to, text, size);
	to[size] = '\0';
	return to + size;
}

/** Follows Lua's own messages, but never shortens a path. */
static void
label_chunk(char *file, const char *chunk)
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
	if (origin->first_line == LINE_OF_BUILTIN) {
		label->kind = FUNCTION_BUILTIN;
		label->name = builtin_name_by_chunk(origin->chunk);
		label->file[0] = '\0';
		label->first_line = 0;
		return;
	}
	/* Stripped functions are on line 0 too, but have no lines at all. */
	bool is_main = origin->first_line == 0 && origin->line_count > 0;
	const char *known = *name != '\0' ? name : "anonymous";
	label->kind = FUNCTION_LUA;
	label->name = is_main ? "main chunk" : known;
	label->first_line = origin->first_line;
	label_chunk(label->file, origin->chunk);
}

const char *
lua_builtin_label(unsigned id)
{
	const char *name = builtin_name(id);
	return name != NULL ? name : "[built-in]";
}
