/*
 * Which keys of tables may be shown. Any other may be a user's name or token.
 * In a copy of the process.
 */
#pragma once

#include "sources/retained/search.h"

/** Whether a prototype is the program's, and not data that it has loaded. */
bool
keys_trust(struct search *search, uintptr_t proto);

/** For a constant of such a prototype. Passes over all but strings. */
void
keys_add_constant(struct search *search, uintptr_t object);

/** For a key of `package.loaded`. */
void
keys_add_module(struct search *search, uintptr_t string);

/** The address of the text of a key that was added, or 0. */
uintptr_t
keys_find(const struct search *search, uint64_t key);
