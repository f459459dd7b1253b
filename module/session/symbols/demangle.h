/* Turns linkers' names into programmers' names. Any ordinary thread. */
#pragma once

#include "base/buffer.h"

/**
 * Appends the name without a version or the marks of a clone or an alias. It
 * stays mangled on a machine that has no C++ runtime.
 * Sets `shortage` to an errno value if a later try may do better.
 */
void
demangle_append(struct buffer *out, const char *symbol, int *shortage);
