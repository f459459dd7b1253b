/* The names of the built-in functions. Written once, at the first require. */
#include "vm/builtins.h"

#include <string.h>

enum { NAME_SIZE = 32, IN_BYTECODE_MAX = 16 };

static char names[VM_ID_COUNT][NAME_SIZE];
static char names_in_bytecode[IN_BYTECODE_MAX][NAME_SIZE];
static int in_bytecode_count;

void
builtin_define(unsigned id, const char *name)
{
	char *place = id > VM_ID_C ? names[id] : NULL;
	if (id == VM_ID_LUA && in_bytecode_count < IN_BYTECODE_MAX)
		place = names_in_bytecode[in_bytecode_count++];
	if (place != NULL && *place == '\0')
		memcpy(place, name, strnlen(name, NAME_SIZE - 1));
}

const char *
builtin_name(unsigned id)
{
	return id < VM_ID_COUNT && names[id][0] != '\0' ? names[id] : NULL;
}

const char *
builtin_name_by_chunk(const char *chunk)
{
	for (int i = 0; i < in_bytecode_count; i++) {
		const char *dot = strchr(names_in_bytecode[i], '.');
		if (dot != NULL && strcmp(dot + 1, chunk) == 0)
			return names_in_bytecode[i];
	}
	return chunk;
}
