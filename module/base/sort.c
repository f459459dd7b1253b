/* A heapsort. Any thread. */
#include "base/sort.h"

#include <string.h>

#include "base/util.h"

static void
swap(char *left, char *right, size_t size)
{
	char held[64];
	for (size_t at = 0; at < size; at += sizeof(held)) {
		size_t step = MIN(size - at, sizeof(held));
		memcpy(held, left + at, step);
		memcpy(left + at, right + at, step);
		memcpy(right + at, held, step);
	}
}

static void
sift_down(char *items, size_t parent, size_t count, size_t size,
	  comparator *compare)
{
	for (size_t child; (child = 2 * parent + 1) < count; parent = child) {
		char *greater = items + child * size;
		if (child + 1 < count && compare(greater, greater + size) < 0)
			greater = items + ++child * size;
		if (compare(items + parent * size, greater) >= 0)
			return;
		swap(items + parent * size, greater, size);
	}
}

void
sort(void *items, size_t count, size_t size, comparator *compare)
{
	for (size_t parent = count / 2; parent-- > 0;)
		sift_down(items, parent, count, size, compare);
	while (count-- > 1) {
		swap(items, (char *)items + count * size, size);
		sift_down(items, 0, count, size, compare);
	}
}
