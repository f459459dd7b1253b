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

struct name_tree {
	/** Only its strings are used. */
	struct profile names;
	struct table paths;
	uint32_t *name_of_function;
	uint32_t *path_of_stack;
};

/** False when out of memory. Destroy it in either case. */
bool
name_tree_create(struct name_tree *tree, const struct profile *profile);

void
name_tree_destroy(struct name_tree *tree);

static inline struct path *
path_at(const struct name_tree *tree, uint32_t id)
{
	return table_row(&tree->paths, id);
}

/** Appends a name with each `;`, which would split it, turned into `,`. */
void
name_tree_append_name(struct buffer *out, const char *name);
