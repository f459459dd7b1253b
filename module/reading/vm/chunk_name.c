/* Labels chunks and functions, and tells a name from source. Signal-safe. */
#include "reading/vm/chunk_name.h"

#include <string.h>

#include "base/text.h"
#include "reading/vm/builtins.h"

enum { SOURCE_SHOWN_MAX = 48, HASH_DIGITS = 8 };

_Atomic bool chunk_shows_source;

static const char *
skip_spaces(const char *text)
{
	while (*text == ' ' || (*text >= '\t' && *text <= '\r'))
		text++;
	return text;
}

static const char *
skip_word(const char *text)
{
	while (*text == '_' || (unsigned char)*text >= 0x80 ||
	       (*text >= '0' && *text <= '9') ||
	       ((*text | ' ') >= 'a' && (*text | ' ') <= 'z'))
		text++;
	return text;
}

static bool
begins_with_keyword(const char *text)
{
	static const char *const keywords[] = {"do",     "for",    "function",
					       "goto",   "if",     "local",
					       "repeat", "return", "while"};
	size_t size = skip_word(text) - text;
	for (size_t i = 0; i < lengthof(keywords); i++) {
		if (strlen(keywords[i]) == size &&
		    memcmp(keywords[i], text, size) == 0)
			return true;
	}
	return false;
}

/** The VM does not record it, so a name is what could not be a program. */
static bool
may_be_source(const char *text)
{
	if (strlen(text) >= CHUNK_NAME_MAX - 1)
		return true;
	for (const char *at = text; *at != '\0'; at++) {
		if ((unsigned char)*at < ' ' || strchr("\"'={", *at) != NULL ||
		    (at[0] == '[' && at[1] == '['))
			return true;
	}
	text = skip_spaces(text);
	/* The last begins a byte order mark. */
	if (strchr("(;:-#\xef", *text) != NULL || begins_with_keyword(text))
		return true;
	/* That leaves a call, such as `a.b:c(1)` or `a[1](2)`. */
	text = skip_spaces(skip_word(text));
	while (*text == '.' || *text == ':')
		text = skip_spaces(skip_word(skip_spaces(text + 1)));
	return *text == '(' || *text == '[';
}

static bool
has_prefix(const char *chunk)
{
	return *chunk == '@' || *chunk == '=';
}

bool
chunk_is_hidden(const char *chunk)
{
	return !has_prefix(chunk) && !chunk_shows_source &&
	       may_be_source(chunk);
}

static char *
append(char *to, const char *text, size_t size)
{
	memcpy(to, text, size);
	to[size] = '\0';
	return to + size;
}

static char *
append_text(char *to, const char *text)
{
	return append(to, text, strlen(text));
}

static char *
append_digits(char *to, uint32_t number)
{
	for (int i = HASH_DIGITS; i-- > 0;)
		*to++ = "0123456789abcdef"[number >> 4 * i & 0xf];
	*to = '\0';
	return to;
}

void
lua_chunk_label(char file[LUA_FILE_MAX], const char *chunk)
{
	if (has_prefix(chunk)) {
		append_text(file, chunk + 1);
	} else if (chunk_is_hidden(chunk)) {
		uint32_t hash = hash_bytes(0, chunk, strlen(chunk));
		append_text(append_digits(append_text(file, "[string "), hash),
			    "]");
	} else {
		chunk = skip_spaces(chunk);
		size_t size = 0;
		while (size < SOURCE_SHOWN_MAX &&
		       (unsigned char)chunk[size] >= ' ')
			size++;
		append_text(
			append(append_text(file, "[string \""), chunk, size),
			chunk[size] != '\0' ? "...\"]" : "\"]");
	}
}

void
chunk_write_place(const struct vm *vm, uintptr_t proto, uint32_t line, char *to,
		  size_t size)
{
	struct function_origin origin;
	char file[LUA_FILE_MAX];
	char digits[sizeof(":4294967295")], *suffix = digits + sizeof(digits);
	proto_origin(vm, proto, &origin);
	lua_chunk_label(file, origin.chunk);
	*--suffix = '\0';
	do
		*--suffix = (char)('0' + line % 10);
	while ((line /= 10) != 0);
	*--suffix = ':';
	const char *base = text_basename(file);
	append_text(append(to, base, strnlen(base, size - sizeof(digits))),
		    suffix);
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
