/* Writes folded text. Any thread. */
#include "format/folded.h"

#include <stdlib.h>
#include <string.h>

/** A stack of names alone: stacks that differ only in lines share one. */
struct path {
	struct path_key {
		uint32_t caller;
		uint32_t name;
	} key;
	uint32_t name_size;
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

void
folded_append_name(struct buffer *out, const char *name)
{
	for (const char *split; (split = strchr(name, ';')) != NULL;
	     name = split + 1) {
		buffer_append(out, name, split - name);
		buffer_putc(out, ',');
	}
	buffer_puts(out, name);
}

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

static struct path *
path_at(const struct folding *folding, uint32_t id)
{
	return table_row(&folding->paths, id);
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

/** Fills the line from its end, because a path links to its caller. */
static void
write_line(const struct folding *folding, uint32_t leaf, struct buffer *out)
{
	char *line = buffer_extend(out, path_at(folding, leaf)->size);
	if (line == NULL)
		return;
	for (uint32_t id = leaf; id != 0;) {
		const struct path *path = path_at(folding, id);
		char *separator = line + path->size - 1;
		*separator = id == leaf ? ' ' : ';';
		memcpy(separator - path->name_size,
		       profile_string(&folding->names, path->key.name),
		       path->name_size);
		id = path->key.caller;
	}
	buffer_put_decimal(out, path_at(folding, leaf)->count);
	buffer_putc(out, '\n');
}

void
folded_write(const struct profile *profile, struct buffer *out)
{
	struct folding folding = {
		.paths = TABLE_OF(struct path_key, struct path),
		.name_of_function =
			calloc(profile->functions.count + 1, sizeof(uint32_t)),
		.path_of_stack =
			calloc(profile->stacks.count + 1, sizeof(uint32_t)),
	};
	profile_create(&folding.names);
	if (folding.name_of_function == NULL || folding.path_of_stack == NULL ||
	    !fold_names(&folding, profile) || !fold_stacks(&folding, profile))
		out->failed = true;
	for (uint32_t id = 1; id <= folding.paths.count && !out->failed; id++) {
		if (path_at(&folding, id)->count > 0)
			write_line(&folding, id, out);
	}
	profile_destroy(&folding.names);
	table_clear(&folding.paths);
	free(folding.name_of_function);
	free(folding.path_of_stack);
}
