/* The stubs through which an object calls others. Any ordinary thread. */
#pragma once

#include "session/symbols/elf_file.h"

/** `name` is that of the function called. Returns false when out of memory. */
typedef bool
plt_visitor(void *context, uint64_t start, uint64_t size, const char *name);

/**
 * Finds no stub in a NULL `elf` or in a file for another processor.
 * Returns false when out of memory.
 */
bool
plt_visit(Elf *elf, plt_visitor *visit, void *context);
