/* What a table holds. In a copy of the process. */
#pragma once

#include "sources/retained/search.h"

/** Meets each value of `package.loaded` as a root. */
void
table_meet_modules(struct search *search, uintptr_t loaded);

void
table_meet_references(struct search *search, uintptr_t table, uint32_t path);

/** For the table in which a prototype keeps the constants of a constructor. */
void
table_add_constant_keys(struct search *search, uintptr_t table);

/**
 * After all else. The collector takes strings for values, so a weak table keeps
 * them for as long as the other half of the entry lives.
 */
void
table_meet_weak_strings(struct search *search, uintptr_t table, uint32_t path);
