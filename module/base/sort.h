/* Sorts in place, where qsort() would take a large block from malloc(). */
#pragma once

#include <stddef.h>

typedef int
comparator(const void *left, const void *right);

/** Like qsort(). The order of equal items is not kept. */
void
sort(void *items, size_t count, size_t size, comparator *compare);
