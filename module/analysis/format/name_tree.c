/* Merges the stacks of a profile by their names. Any thread. */
#include "analysis/format/name_tree.h"

#include <string.h>

#include "base/memory.h"

static bool
fold_names(struct name_tree *tree, const struct profile *profile,
	   uint32_t *name_of_function)
{
	struct buffer name = {0};
	for (uint32_t id = 1; id <= profile->functions.count; id++) {
		buffer_truncate(&name, 0);
		name_tree_append_name(&name, function_name(profile, id));
		uint32_t own =
			profile_add_string(&tree->names, name.data, name.size);
		name_of_function[id] = own;
		tree->facts[own].size =
			strlen(profile_string(&tree->names, own));
		tree->facts[own].kind = profile_function(profile, id)->kind;
	}
	bool failed = name.failed || tree->names.failed;
	buffer_destroy(&name);
	return !failed;
}

static bool
fold_stacks(struct name_tree *tree, const struct profile *profile,
	    const uint32_t *name_of_function, uint32_t *path_of_stack)
{
	for (uint32_t id = 1; id <= profile->stacks.count; id++) {
		struct path path = {
			path_of_stack[profile_stack(profile, id)->caller],
			name_of_function[profile_stack_function(profile, id)]};
		path_of_stack[id] = table_intern(&tree->paths, &path);
		if (path_of_stack[id] == 0)
			return false;
	}
	table_drop_index(&tree->paths);
	tree->counts = memory_new(tree->paths.count + 1, sizeof(*tree->counts));
	for (uint32_t i = 0; tree->counts != NULL && i < profile->sample_count;
	     i++)
		tree->counts[path_of_stack[profile->samples[i].stack]] +=
			profile->samples[i].count;
	return tree->counts != NULL;
}

bool
name_tree_create(struct name_tree *tree, const struct profile *profile)
{
	*tree = (struct name_tree){
		.paths = TABLE_OF(struct path, struct path),
		.facts = memory_new(profile->functions.count + 1,
				    sizeof(*tree->facts)),
	};
	profile_create(&tree->names);
	uint32_t *name_of_function = memory_new(profile->functions.count + 1,
						sizeof(uint32_t)),
		 *path_of_stack = memory_new(profile->stacks.count + 1,
					     sizeof(uint32_t));
	bool is_whole =
		tree->facts != NULL && name_of_function != NULL &&
		path_of_stack != NULL &&
		fold_names(tree, profile, name_of_function) &&
		fold_stacks(tree, profile, name_of_function, path_of_stack);
	memory_free(name_of_function);
	memory_free(path_of_stack);
	return is_whole;
}

void
name_tree_destroy(struct name_tree *tree)
{
	profile_destroy(&tree->names);
	table_clear(&tree->paths);
	memory_free(tree->facts);
	memory_free(tree->counts);
}

void
name_tree_append_name(struct buffer *out, const char *name)
{
	for (const char *split; (split = strchr(name, ';')) != NULL;
	     name = split + 1) {
		buffer_append(out, name, split - name);
		buffer_putc(out, ',');
	}
	buffer_puts(out, name);
}
