/* The names of the built-in functions, whose ids differ between builds. */
#pragma once

#include "reading/vm/layout.h"

enum { BUILTIN_NAME_SIZE = 32, BUILTINS_IN_BYTECODE_MAX = 16 };

/** The command replaces them with those of the process that it watches. */
extern struct builtin_names {
	char by_id[VM_ID_COUNT][BUILTIN_NAME_SIZE];
	char in_bytecode[BUILTINS_IN_BYTECODE_MAX][BUILTIN_NAME_SIZE];
	uint32_t in_bytecode_count;
} builtin_names;

/** For the probe. A function's first name stays. */
void
builtin_define(unsigned id, const char *name);

/** Like `string.gsub`; NULL for an unknown id. Signal-safe. */
const char *
builtin_name(unsigned id);

/** For one written in bytecode, whose chunk has its short name. Signal-safe. */
const char *
builtin_name_by_chunk(const char *chunk);
