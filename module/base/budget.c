/* Allocation under a cap. The owner of a budget does the locking. */
#include "base/budget.h"

#include "base/memory.h"
#include "base/pages.h"

static bool
is_paged(const struct budget *budget)
{
	return budget != NULL && budget->is_paged;
}

static bool
budget_allows(struct budget *budget, size_t old_size, size_t size)
{
	if (budget == NULL || size <= old_size ||
	    budget->used + (size - old_size) <= budget->limit)
		return true;
	budget->has_refused = true;
	return false;
}

void *
budget_resize(struct budget *budget, void *block, size_t old_size, size_t size)
{
	if (!budget_allows(budget, old_size, size))
		return NULL;
	void *resized = is_paged(budget) ? pages_resize(block, old_size, size)
					 : memory_resize(block, size);
	if (resized != NULL && budget != NULL)
		budget->used += size - old_size;
	return resized;
}

void *
budget_new(struct budget *budget, size_t size)
{
	if (!budget_allows(budget, 0, size))
		return NULL;
	void *block = is_paged(budget) ? pages_map(size) : memory_new(1, size);
	if (block != NULL && budget != NULL)
		budget->used += size;
	return block;
}

void
budget_free(struct budget *budget, void *block, size_t size)
{
	if (block != NULL && budget != NULL)
		budget->used -= size;
	if (is_paged(budget))
		pages_unmap(block, size);
	else
		memory_free(block);
}

void *
budget_make_room(struct budget *budget, void *array, size_t item_size,
		 uint32_t count, uint32_t *capacity)
{
	if (count < *capacity)
		return array;
	if (*capacity > UINT32_MAX / 4)
		return NULL;
	/* Modest steps leave little of a budget unused. */
	uint32_t grown = *capacity + *capacity / 8 + 64;
	array = budget_resize(budget, array, *capacity * item_size,
			      grown * item_size);
	if (array != NULL)
		*capacity = grown;
	return array;
}
