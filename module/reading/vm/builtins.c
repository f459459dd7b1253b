/* The names of the built-in functions. Written once, at the first require. */
#include "reading/vm/builtins.h"

#include <string.h>

struct builtin_names builtin_names;

void
builtin_define(unsigned id, const char *name)
{
	char *place = id > VM_ID_C ? builtin_names.by_id[id] : NULL;
	if (id == VM_ID_LUA &&
	    builtin_names.in_bytecode_count < BUILTINS_IN_BYTECODE_MAX)
		place = builtin_names
				.in_bytecode[builtin_names.in_bytecode_count++];
	if (place != NULL && *place == '\0')
		memcpy(place, name, strnlen(name, BUILTIN_NAME_SIZE - 1));
}

const char *
builtin_name(unsigned id)
{
	return id < VM_ID_COUNT && builtin_names.by_id[id][0] != '\0'
		       ? builtin_names.by_id[id]
		       : NULL;
}

const char *
builtin_name_by_chunk(const char *chunk)
{
	for (uint32_t i = 0; i < builtin_names.in_bytecode_count; i++) {
		const char *dot = strchr(builtin_names.in_bytecode[i], '.');
		if (dot != NULL && strcmp(dot + 1, chunk) == 0)
			return builtin_names.in_bytecode[i];
	}
	return chunk;
}
