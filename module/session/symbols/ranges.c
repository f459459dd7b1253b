/* A sorted array of address ranges. The owner does the locking. */
#include "session/symbols/ranges.h"

#include "base/memory.h"
#include "base/sort.h"
#include "base/util.h"

bool
ranges_add(struct ranges *ranges, uint64_t start, uint64_t end, uint32_t value)
{
	if (start == 0 || start >= end || end > UINT32_MAX)
		return true;
	struct range *items =
		budget_make_room(NULL, ranges->items, sizeof(*items),
				 ranges->count, &ranges->capacity);
	if (items == NULL)
		return false;
	ranges->items = items;
	items[ranges->count++] = (struct range){start, end, value, 0};
	return true;
}

static int
range_compare(const void *left, const void *right)
{
	const struct range *a = left, *b = right;
	if (a->start != b->start)
		return a->start < b->start ? -1 : 1;
	if (a->end != b->end)
		return a->end > b->end ? -1 : 1;
	return (a->value < b->value) - (a->value > b->value);
}

void
ranges_sort(struct ranges *ranges)
{
	if (ranges->count > 1)
		sort(ranges->items, ranges->count, sizeof(*ranges->items),
		     range_compare);
	uint32_t reach = 0;
	for (uint32_t i = 0; i < ranges->count; i++) {
		reach = MAX(reach, ranges->items[i].end);
		ranges->items[i].reach = reach;
	}
}

const struct range *
ranges_find(const struct ranges *ranges, uint32_t address)
{
	uint32_t low = 0, high = ranges->count;
	while (low < high) {
		uint32_t middle = low + (high - low) / 2;
		if (ranges->items[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	while (low-- > 0 && ranges->items[low].reach > address) {
		if (ranges->items[low].end > address)
			return &ranges->items[low];
	}
	return NULL;
}

void
ranges_destroy(struct ranges *ranges)
{
	memory_free(ranges->items);
	*ranges = (struct ranges){0};
}
