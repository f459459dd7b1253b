/*
 * Interns rows of a fixed size by their leading key bytes, and numbers them
 * 1..count in order of arrival; 0 is no row. The owner does the locking.
 */
#pragma once

#include "base/budget.h"

struct table {
	/** Keys are compared as bytes, so they have no padding. */
	uint32_t key_size;
	uint32_t row_size;
	struct budget *budget;
	uint32_t count;
	uint32_t capacity;
	char *rows;
	/** Open addressing over row numbers. */
	struct table_index {
		uint32_t *slots;
		uint32_t slot_count;
	} index, outgrown;
	/**
	 * The rows up to this one are only in the outgrown index. A few move at
	 * each table_intern(), so that no call takes long.
	 */
	uint32_t unmoved_count;
};

#define TABLE_OF(key_type, row_type)                                           \
	((struct table){.key_size = sizeof(key_type),                          \
			.row_size = sizeof(row_type)})

/** Valid until the next row is added. */
static inline void *
table_row(const struct table *table, uint32_t id)
{
	return table->rows + (size_t)(id - 1) * table->row_size;
}

uint32_t
table_find(const struct table *table, const void *key);

/** Finds or adds the row, zeroed past its key. Returns 0 for no room. */
uint32_t
table_intern(struct table *table, const void *key);

/**
 * Drops each row whose entry in `ids` is zero, and sets the other entries to
 * the new numbers. Order is kept. Rewrite the keys that refer to renumbered
 * rows, then call table_reindex() before any look-up.
 */
void
table_compact(struct table *table, uint32_t *ids);

void
table_reindex(struct table *table);

/** Saves memory once there will be no more look-ups. */
void
table_drop_index(struct table *table);

/** Leaves the table empty and usable. */
void
table_clear(struct table *table);
