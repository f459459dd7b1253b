/* Looks up labels as the VM holds them. The VM's thread. */
#include "reading/labels/pair_cache.h"

#include "base/util.h"

enum { TAG_TRUE = 2 };

#define NIL UINT64_MAX

/** Without GC64, nil and the booleans leave their lower half as it was. */
static uint64_t
value_at(const struct vm *vm, uintptr_t address)
{
	uint64_t bits = peek64(vm->mode, address);
	return !vm->layout.shape.is_gc64 && ~bits >> 32 <= TAG_TRUE
		       ? bits | UINT32_MAX
		       : bits;
}

static const struct cached_pair *
find_place(const struct pair_cache *cache, uint64_t key, uint64_t value)
{
	for (size_t at = hash_mix(hash_mix(0, key), value);; at++) {
		const struct cached_pair *place =
			&cache->places[at % PAIR_CACHE_SIZE];
		if (place->pair == 0 ||
		    (place->key == key && place->value == value))
			return place;
	}
}

void
pair_cache_add(struct pair_cache *cache, const struct vm *vm, uintptr_t key,
	       uintptr_t value, label_pair pair)
{
	struct cached_pair added = {value_at(vm, key),
				    label_value_of(pair) == LABEL_OVERFLOW
					    ? NIL
					    : value_at(vm, value),
				    pair + 1U};
	struct cached_pair *place =
		(struct cached_pair *)find_place(cache, added.key, added.value);
	if (place->pair != 0 || cache->count == PAIR_CACHE_SIZE / 4 * 3)
		return;
	*place = added;
	cache->count++;
}

static uintptr_t
last_node(const struct vm *vm, uintptr_t table)
{
	return VM_REF(vm, table, table.nodes) +
	       (uintptr_t)VM_GET(32, vm, table, table.mask) * NODE_SIZE;
}

int
pair_cache_read(const struct pair_cache *cache, const struct vm *vm,
		uintptr_t table, label_pair *pairs, int capacity)
{
	int count = 0;
	for (uintptr_t node = VM_REF(vm, table, table.nodes),
		       last = last_node(vm, table);
	     node <= last; node += NODE_SIZE) {
		uint64_t value = value_at(vm, node),
			 key = value_at(vm, node + NODE_KEY);
		if (value == NIL)
			continue;
		uint32_t pair = find_place(cache, key, value)->pair;
		if (pair == 0)
			pair = find_place(cache, key, NIL)->pair;
		if (pair == 0 || count == capacity)
			return -1;
		pairs[count++] = pair - 1;
	}
	return count;
}

uintptr_t
table_first_value(const struct vm *vm, uintptr_t table)
{
	for (uintptr_t node = VM_REF(vm, table, table.nodes);
	     node <= last_node(vm, table); node += NODE_SIZE) {
		if (value_at(vm, node) != NIL)
			return node;
	}
	return 0;
}
