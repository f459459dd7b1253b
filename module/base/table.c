/* A table of interned rows. The owner does the locking. */
#include "base/table.h"

#include <string.h>

#include "base/util.h"

static inline uint32_t *
slot_for_size(const struct table *table, const void *key, size_t key_size)
{
	uint32_t mask = table->slot_count - 1;
	uint32_t at = hash_bytes(0, key, key_size) & mask;
	while (table->slots[at] != 0 &&
	       memcmp(table_row(table, table->slots[at]), key, key_size) != 0)
		at = (at + 1) & mask;
	return &table->slots[at];
}

/** With a constant size, the compiler unrolls the hash and the comparison. */
static uint32_t *
table_slot(const struct table *table, const void *key)
{
	if (table->key_size == 8)
		return slot_for_size(table, key, 8);
	if (table->key_size == 16)
		return slot_for_size(table, key, 16);
	return slot_for_size(table, key, table->key_size);
}

static bool
table_resize_index(struct table *table, uint32_t slot_count)
{
	uint32_t *slots = budget_resize(table->budget, table->slots,
					table->slot_count * sizeof(*slots),
					slot_count * sizeof(*slots));
	if (slots == NULL)
		return false;
	table->slots = slots;
	table->slot_count = slot_count;
	return true;
}

void
table_reindex(struct table *table)
{
	if (table->slots == NULL)
		return;
	memset(table->slots, 0, table->slot_count * sizeof(*table->slots));
	for (uint32_t id = 1; id <= table->count; id++)
		*table_slot(table, table_row(table, id)) = id;
}

uint32_t
table_find(const struct table *table, const void *key)
{
	return table->slots != NULL ? *table_slot(table, key) : 0;
}

uint32_t
table_intern(struct table *table, const void *key)
{
	uint32_t id = table_find(table, key);
	if (id != 0)
		return id;
	char *rows =
		budget_make_room(table->budget, table->rows, table->row_size,
				 table->count, &table->capacity);
	if (rows == NULL)
		return 0;
	table->rows = rows;
	if (table->count >= table->slot_count / 4 * 3) {
		if (!table_resize_index(table, MAX(table->slot_count * 2, 64)))
			return 0;
		table_reindex(table);
	}
	id = ++table->count;
	memset(table_row(table, id), 0, table->row_size);
	memcpy(table_row(table, id), key, table->key_size);
	*table_slot(table, key) = id;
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
	uint32_t slot_count = table->slot_count;
	while (slot_count > 64 && kept < slot_count / 4)
		slot_count /= 2;
	table_resize_index(table, slot_count);
}

void
table_clear(struct table *table)
{
	budget_free(table->budget, table->rows,
		    (size_t)table->capacity * table->row_size);
	budget_free(table->budget, table->slots,
		    table->slot_count * sizeof(*table->slots));
	*table = (struct table){.key_size = table->key_size,
				.row_size = table->row_size,
				.budget = table->budget};
}
