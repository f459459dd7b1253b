/* Ranges of a file's addresses, which may overlap. The owner locks. */
#pragma once

#include "base/budget.h"

struct range {
	uint32_t start, end;
	uint32_t value;
	/** The highest end so far in sorted order, where a search can stop. */
	uint32_t reach;
};

/** All zeroes is an empty set. */
struct ranges {
	struct range *items;
	uint32_t count, capacity;
};

/**
 * Ignores a range that is empty, beyond 4 GiB, or at 0, where the linker puts
 * the code that it discards. Returns false when out of memory.
 */
bool
ranges_add(struct ranges *ranges, uint64_t start, uint64_t end, uint32_t value);

/** Call between adding and searching. */
void
ranges_sort(struct ranges *ranges);

/** The innermost range that holds `address`, or NULL. Equals precede it. */
const struct range *
ranges_find(const struct ranges *ranges, uint32_t address);

void
ranges_destroy(struct ranges *ranges);
