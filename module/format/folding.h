/* Merges the stacks of a profile by their names. Any thread. */
#pragma once

#include "profile/profile.h"

/** A stack of names alone: stacks that differ only in lines share one. */
struct path {
	struct path_key {
		uint32_t caller;
		uint32_t name;
	} key;
	uint32_t name_size;
	enum function_kind kind;
	/** Of all its names, with a separator after each. */
	size_t size;
	uint64_t count;
};

struct folding {
	/** Only its strings are used. */
	struct profile names;
	struct table paths;
	uint32_t *name_of_function;
	uint32_t *path_of_stack;
};

/** False when out of memory. Destroy it in either case. */
bool
folding_create(struct folding *folding, const struct profile *profile);

void
folding_destroy(struct folding *folding);

static inline struct path *
path_at(const struct folding *folding, uint32_t id)
{
	return table_row(&folding->paths, id);
}
