/* Merges the stacks of a profile by their names. Any thread. */
#include "format/name_tree.h"

#include <string.h>

#include "base/memory.h"

static bool
fold_names(struct name_tree *tree, const struct profile *profile)
{
	struct buffer name = {0};
	for (uint32_t id = 1; id <= profile->functions.count; id++) {
		buffer_truncate(&name, 0);
		name_tree_append_name(
			&name,
			profile_string(profile,
				       profile_function(profile, id)->name));
		tree->name_of_function[id] =
			profile_add_string(&tree->names, name.data, name.size);
	}
	bool failed = name.failed || tree->names.failed;
	buffer_destroy(&name);
	return !failed;
}

static bool
fold_stacks(struct name_tree *tree, const struct profile *profile)
{
	for (uint32_t id = 1; id <= profile->stacks.count; id++) {
		const struct profile_stack *stack = profile_stack(profile, id);
		uint32_t function = profile_stack_function(profile, id);
		struct path_key key = {tree->path_of_stack[stack->caller],
				       tree->name_of_function[function]};
		tree->path_of_stack[id] = table_intern(&tree->paths, &key);
		if (tree->path_of_stack[id] == 0)
			return false;
		struct path *path = path_at(tree, tree->path_of_stack[id]);
		path->kind = profile_function(profile, function)->kind;
		path->name_size =
			strlen(profile_string(&tree->names, key.name));
		path->size = (size_t)path->name_size + 1;
		if (key.caller != 0)
			path->size += path_at(tree, key.caller)->size;
	}
	for (uint32_t i = 0; i < profile->sample_count; i++) {
		const struct profile_sample *sample = &profile->samples[i];
		path_at(tree, tree->path_of_stack[sample->stack])->count +=
			sample->count;
	}
	return true;
}

bool
name_tree_create(struct name_tree *tree, const struct profile *profile)
{
	*tree = (struct name_tree){
		.paths = TABLE_OF(struct path_key, struct path),
		.name_of_function = memory_new(profile->functions.count + 1,
					       sizeof(uint32_t)),
		.path_of_stack =
			memory_new(profile->stacks.count + 1, sizeof(uint32_t)),
	};
	profile_create(&tree->names);
	return tree->name_of_function != NULL && tree->path_of_stack != NULL &&
	       fold_names(tree, profile) && fold_stacks(tree, profile);
}

void
name_tree_destroy(struct name_tree *tree)
{
	profile_destroy(&tree->names);
	table_clear(&tree->paths);
	memory_free(tree->name_of_function);
	memory_free(tree->path_of_stack);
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
