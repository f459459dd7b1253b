/* Merges the stacks of a profile by their names. Any thread. */
#include "format/folding.h"

#include <stdlib.h>
#include <string.h>

#include "format/folded.h"

static bool
fold_names(struct folding *folding, const struct profile *profile)
{
	struct buffer name = {0};
	for (uint32_t id = 1; id <= profile->functions.count; id++) {
		buffer_truncate(&name, 0);
		folded_append_name(
			&name,
			profile_string(profile,
				       profile_function(profile, id)->name));
		folding->name_of_function[id] = profile_add_string(
			&folding->names, name.data, name.size);
	}
	bool failed = name.failed || folding->names.failed;
	buffer_destroy(&name);
	return !failed;
}

static bool
fold_stacks(struct folding *folding, const struct profile *profile)
{
	for (uint32_t id = 1; id <= profile->stacks.count; id++) {
		const struct profile_stack *stack = profile_stack(profile, id);
		uint32_t function =
			profile_frame(profile, stack->frame)->function;
		struct path_key key = {folding->path_of_stack[stack->caller],
				       folding->name_of_function[function]};
		folding->path_of_stack[id] =
			table_intern(&folding->paths, &key);
		if (folding->path_of_stack[id] == 0)
			return false;
		struct path *path =
			path_at(folding, folding->path_of_stack[id]);
		path->kind = profile_function(profile, function)->kind;
		path->name_size =
			strlen(profile_string(&folding->names, key.name));
		path->size = (size_t)path->name_size + 1;
		if (key.caller != 0)
			path->size += path_at(folding, key.caller)->size;
	}
	for (uint32_t i = 0; i < profile->sample_count; i++) {
		const struct profile_sample *sample = &profile->samples[i];
		path_at(folding, folding->path_of_stack[sample->stack])
			->count += sample->count;
	}
	return true;
}

bool
folding_create(struct folding *folding, const struct profile *profile)
{
	*folding = (struct folding){
		.paths = TABLE_OF(struct path_key, struct path),
		.name_of_function =
			calloc(profile->functions.count + 1, sizeof(uint32_t)),
		.path_of_stack =
			calloc(profile->stacks.count + 1, sizeof(uint32_t)),
	};
	profile_create(&folding->names);
	return folding->name_of_function != NULL &&
	       folding->path_of_stack != NULL && fold_names(folding, profile) &&
	       fold_stacks(folding, profile);
}

void
folding_destroy(struct folding *folding)
{
	profile_destroy(&folding->names);
	table_clear(&folding->paths);
	free(folding->name_of_function);
	free(folding->path_of_stack);
}
