/* Finds the path under which the heap has grown. Any thread. */
#include "analysis/diagnosis/rules.h"

#include <string.h>

#include "base/memory.h"
#include "base/util.h"

/** The snapshots number their stacks differently, so names tell a path. */
struct path {
	uint64_t hash;
	int64_t bytes;
};

/** By stack, with all that lies under it. For memory_free(), or NULL. */
static struct path *
read_paths(const struct profile *profile)
{
	uint32_t count = profile->stacks.count;
	struct path *paths = memory_new(count + 1, sizeof(*paths));
	if (paths == NULL)
		return NULL;
	for (uint32_t id = 1; id <= count; id++) {
		const char *name = function_name(
			profile, profile_stack_function(profile, id));
		paths[id].hash = hash_bytes(
			paths[profile_stack(profile, id)->caller].hash, name,
			strlen(name));
	}
	for (uint32_t i = 0; i < profile->sample_count; i++)
		paths[profile->samples[i].stack].bytes +=
			(int64_t)profile->samples[i].count;
	for (uint32_t id = count; id > 0; id--)
		paths[profile_stack(profile, id)->caller].bytes +=
			paths[id].bytes;
	return paths;
}

static bool
subtract_paths(struct path *paths, uint32_t count, const struct profile *before)
{
	struct path *earlier = read_paths(before);
	struct table known = TABLE_OF(uint64_t, struct path);
	bool has_room = earlier != NULL;
	for (uint32_t id = 0; has_room && id <= before->stacks.count; id++) {
		uint32_t row = table_intern(&known, &earlier[id].hash);
		has_room = row != 0;
		if (has_room)
			*(struct path *)table_row(&known, row) = earlier[id];
	}
	for (uint32_t id = 0; id <= count; id++) {
		uint32_t row = table_find(&known, &paths[id].hash);
		if (row != 0)
			paths[id].bytes -=
				((struct path *)table_row(&known, row))->bytes;
	}
	table_clear(&known);
	memory_free(earlier);
	return has_room;
}

void
holder_describe(const struct profile *before, const struct profile *after,
		struct buffer *out)
{
	uint32_t count = after->stacks.count, holder = 0;
	struct path *paths = read_paths(after);
	out->failed |= paths == NULL || !subtract_paths(paths, count, before);
	/* A step has a greater id than the one before it. */
	for (uint32_t id = 1; !out->failed && paths != NULL && id <= count;
	     id++) {
		if (profile_stack(after, id)->caller != holder ||
		    2 * paths[id].bytes < paths[0].bytes)
			continue;
		buffer_printf(out, "%s%s", holder != 0 ? " > " : "",
			      function_name(after,
					    profile_stack_function(after, id)));
		holder = id;
	}
	memory_free(paths);
}
