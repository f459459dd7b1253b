/* Merges the stacks of a profile by their names. Any thread. */
#pragma once

#include "analysis/profile/profile.h"

/** A stack of names alone: stacks that differ only in lines share one. */
struct path {
	uint32_t caller, name;
};

struct name_tree {
	/** Only its strings are used. */
	struct profile names;
	struct table paths;
	/** By the id of a name. */
	struct name_facts {
		uint32_t size;
		enum function_kind kind;
	} * facts;
	/** By the id of a path, the samples that end there. */
	uint64_t *counts;
};

/** False when out of memory. Destroy it in either case. */
bool
name_tree_create(struct name_tree *tree, const struct profile *profile);

void
name_tree_destroy(struct name_tree *tree);

static inline const struct path *
path_at(const struct name_tree *tree, uint32_t id)
{
	return table_row(&tree->paths, id);
}

/** Appends a name with each `;`, which would split it, turned into `,`. */
void
name_tree_append_name(struct buffer *out, const char *name);
