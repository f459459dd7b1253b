/* A profile's tables by column, for the viewer and the command. Any thread. */
#pragma once

#include "analysis/profile/profile.h"

/** An unsigned member of each row. web/profile.js describes them all. */
struct column {
	const char *table, *name;
	const void *rows;
	uint32_t count;
	size_t row_size, offset, size;
};

/** Ids run from 1 to the count. Row 0 is zero, so that an id is an index. */
uint64_t
column_value(const struct column *column, uint32_t id);

/** Table after table. False, with none visited, if memory ran out. */
bool
columns_visit(const struct profile *profile,
	      void (*visit)(void *context, const struct column *column),
	      void *context);
