/* What a table holds, and which of its keys may be shown. In the copy. */
#pragma once

#include "memory/search.h"

/** Meets each value of `package.loaded` as a root. */
void
table_meet_modules(struct search *search, uintptr_t loaded);

void
table_meet_references(struct search *search, uintptr_t table, uint32_t path);

/**
 * After all else. The collector takes strings for values, so a weak table keeps
 * them for as long as the other half of the entry lives.
 */
void
table_meet_weak_strings(struct search *search, uintptr_t table, uint32_t path);
