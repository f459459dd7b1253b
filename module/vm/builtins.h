/* The names of the built-in functions, whose ids differ between builds. */
#pragma once

#include "vm/layout.h"

/** For the probe. A function's first name stays. */
void
builtin_define(unsigned id, const char *name);

/** Like `string.gsub`; NULL for an unknown id. Signal-safe. */
const char *
builtin_name(unsigned id);

/** For one written in bytecode, whose chunk has its short name. Signal-safe. */
const char *
builtin_name_by_chunk(const char *chunk);
