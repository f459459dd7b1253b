/* A table of interned rows. The owner does the locking. */
#include "base/table.h"

#include <string.h>

#include "base/util.h"

enum { SLOT_COUNT_MIN = 64, MOVES_PER_CALL = 8, PREFETCH_DISTANCE = 16 };

static inline uint32_t *
slot_for_size(const struct table *table, struct table_index index,
	      const void *key, size_t key_size)
{
	uint32_t mask = index.slot_count - 1;
	uint32_t at = hash_bytes(0, key, key_size) & mask;
	while (index.slots[at] != 0 &&
	       memcmp(table_row(table, index.slots[at]), key, key_size) != 0)
		at = (at + 1) & mask;
	return &index.slots[at];
}

/** With a constant size, the compiler unrolls the hash and the comparison. */
static uint32_t *
table_slot(const struct table *table, struct table_index index, const void *key)
{
	if (table->key_size == 8)
		return slot_for_size(table, index, key, 8);
	if (table->key_size == 16)
		return slot_for_size(table, index, key, 16);
	return slot_for_size(table, index, key, table->key_size);
}

static inline uint64_t
row_hash(const struct table *table, uint32_t id)
{
	return table->key_size == 8
		       ? hash_bytes(0, table_row(table, id), 8)
		       : hash_bytes(0, table_row(table, id), table->key_size);
}

static void
index_free(struct table_index *index, struct budget *budget)
{
	budget_free(budget, index->slots,
		    index->slot_count * sizeof(*index->slots));
	*index = (struct table_index){0};
}

static void
table_move_rows(struct table *table, uint32_t count)
{
	uint32_t *slots = table->index.slots,
		 mask = table->index.slot_count - 1;
	for (; count > 0 && table->unmoved_count > 0; count--) {
		uint32_t id = table->unmoved_count--;
		if (id > PREFETCH_DISTANCE)
			__builtin_prefetch(
				&slots[row_hash(table, id - PREFETCH_DISTANCE) &
				       mask]);
		/* Keys are distinct, so none needs comparing. */
		uint32_t at = row_hash(table, id) & mask;
		while (slots[at] != 0)
			at = (at + 1) & mask;
		slots[at] = id;
	}
	if (table->unmoved_count == 0)
		index_free(&table->outgrown, table->budget);
}

static bool
table_grow_index(struct table *table)
{
	uint32_t slot_count = MAX(table->index.slot_count * 2, SLOT_COUNT_MIN);
	uint32_t *slots =
		budget_new(table->budget, slot_count * sizeof(*slots));
	if (slots == NULL)
		return false;
	table->outgrown = table->index;
	table->index = (struct table_index){slots, slot_count};
	table->unmoved_count = table->count;
	return true;
}

void
table_reindex(struct table *table)
{
	if (table->index.slots == NULL)
		return;
	memset(table->index.slots, 0,
	       table->index.slot_count * sizeof(uint32_t));
	table->unmoved_count = table->count;
	table_move_rows(table, table->count);
}

uint32_t
table_find(const struct table *table, const void *key)
{
	uint32_t id = table->index.slots != NULL
			      ? *table_slot(table, table->index, key)
			      : 0;
	return id == 0 && table->outgrown.slots != NULL
		       ? *table_slot(table, table->outgrown, key)
		       : id;
}

uint32_t
table_intern(struct table *table, const void *key)
{
	if (table->outgrown.slots != NULL)
		table_move_rows(table, MOVES_PER_CALL);
	uint32_t id = table_find(table, key);
	if (id != 0)
		return id;
	char *rows =
		budget_make_room(table->budget, table->rows, table->row_size,
				 table->count, &table->capacity);
	if (rows == NULL)
		return 0;
	table->rows = rows;
	if (table->count >= table->index.slot_count / 4 * 3 &&
	    !table_grow_index(table))
		return 0;
	id = ++table->count;
	memset(table_row(table, id), 0, table->row_size);
	memcpy(table_row(table, id), key, table->key_size);
	*table_slot(table, table->index, key) = id;
	return id;
}

void
table_compact(struct table *table, uint32_t *ids)
{
	uint32_t kept = 0;
	for (uint32_t id = 1; id <= table->count; id++) {
		if (ids[id] == 0)
			continue;
		ids[id] = ++kept;
		memmove(table_row(table, kept), table_row(table, id),
			table->row_size);
	}
	table->count = kept;
	if (kept == 0) {
		table_clear(table);
		return;
	}
	/* If shrinking fails, the larger blocks serve as well. */
	char *rows = budget_resize(table->budget, table->rows,
				   (size_t)table->capacity * table->row_size,
				   (size_t)kept * table->row_size);
	if (rows != NULL) {
		table->rows = rows;
		table->capacity = kept;
	}
	struct table_index *index = &table->index;
	uint32_t slot_count = index->slot_count;
	while (slot_count > SLOT_COUNT_MIN && kept < slot_count / 4)
		slot_count /= 2;
	uint32_t *slots = budget_resize(table->budget, index->slots,
					index->slot_count * sizeof(*slots),
					slot_count * sizeof(*slots));
	if (slots != NULL)
		*index = (struct table_index){slots, slot_count};
}

void
table_drop_index(struct table *table)
{
	index_free(&table->index, table->budget);
	index_free(&table->outgrown, table->budget);
}

void
table_clear(struct table *table)
{
	budget_free(table->budget, table->rows,
		    (size_t)table->capacity * table->row_size);
	table_drop_index(table);
	*table = (struct table){.key_size = table->key_size,
				.row_size = table->row_size,
				.budget = table->budget};
}
