/*
 * Remembers the native frames of recent backtraces, in a fixed space, so that
 * the next one reads no DWARF. Any ordinary thread, also in a forked copy.
 */
#pragma once

#include "session/symbols/symbols.h"

/** symbolizer_resolve(), unless the answer is remembered. */
struct symbol *
symbol_cache_resolve(struct symbolizer *symbolizer,
		     const struct object_identity *object, uint32_t address,
		     uint32_t function_start);
