/* A symbolizer's three quarters of the work memory. Any thread. */
#pragma once

#include "base/memory.h"
#include "base/util.h"

enum { SYMBOLS_DATA_MAX = 64 << 20, SYMBOLS_INDEX_MAX = 16 << 20 };

/** For the DWARF sections and symbol tables of all its objects. */
static inline size_t
symbols_data_limit(void)
{
	size_t share = work_memory.limit / 8 * 5;
	return MIN(share, SYMBOLS_DATA_MAX);
}

/** For the indexes of all their units. */
static inline size_t
symbols_index_limit(void)
{
	size_t share = work_memory.limit / 8;
	return MIN(share, SYMBOLS_INDEX_MAX);
}
