/* Allocation under a cap. The owner of a budget does the locking. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/** Wherever one is taken, NULL means no cap. */
struct budget {
	_Atomic size_t used;
	size_t limit;
	/** Its blocks are pages, outside the work memory and any arena. */
	bool is_paged;
	/** Set at each refusal, for the owner to clear. */
	bool has_refused;
};

/** Like realloc(), but also fails past the limit. `size` is not zero. */
void *
budget_resize(struct budget *budget, void *block, size_t old_size, size_t size);

/** Like calloc(). */
void *
budget_new(struct budget *budget, size_t size);

void
budget_free(struct budget *budget, void *block, size_t size);

/**
 * Returns `array` with room for one item after `count` items, updating
 * `capacity`, or NULL with the array untouched.
 */
void *
budget_make_room(struct budget *budget, void *array, size_t item_size,
		 uint32_t count, uint32_t *capacity);
