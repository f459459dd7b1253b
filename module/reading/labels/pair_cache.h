/*
 * Turns a Lua table of labels into pairs, since `next` ends a trace in older
 * VMs. It goes by the bits of keys and values, so Lua keeps every string that
 * is in here alive. The VM's thread.
 */
#pragma once

#include "reading/labels/pair.h"
#include "reading/vm/layout.h"

enum { PAIR_CACHE_SIZE = 1 << 16 };

/** All zeroes is empty. */
struct pair_cache {
	uint32_t count;
	struct cached_pair {
		uint64_t key, value;
		/** One more than the pair; 0 in a free place. */
		uint32_t pair;
	} places[PAIR_CACHE_SIZE];
};

/**
 * Takes the addresses of two Lua values. An overflow stands for every other
 * value of its key.
 */
void
pair_cache_add(struct pair_cache *cache, const struct vm *vm, uintptr_t key,
	       uintptr_t value, label_pair pair);

/**
 * Returns how many labels the table has, or -1 if one is not known or there are
 * too many.
 */
int
pair_cache_read(const struct pair_cache *cache, const struct vm *vm,
		uintptr_t table, label_pair *pairs, int capacity);

/** The address of a table's first value outside its array, or 0. */
uintptr_t
table_first_value(const struct vm *vm, uintptr_t table);
