/* How a chunk is shown. Signal-safe, and needs no VM. */
#include <string.h>

#include "symbols/lua_names.h"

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
