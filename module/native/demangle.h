/* Turns linkers' names into programmers' names. Any ordinary thread. */
#pragma once

#include "base/buffer.h"

/**
 * Appends the name without a version or the suffix of a compiler's clone. It
 * stays mangled on a machine that has no C++ runtime.
 */
void
demangle_append(struct buffer *out, const char *symbol);
