/* Writes folded text, `outer;inner count` a line. Any thread. */
#include "format/format.h"

#include <string.h>

#include "format/name_tree.h"

/** Fills the line from its end, because a path links to its caller. */
static void
write_line(const struct name_tree *tree, uint32_t leaf, struct buffer *out)
{
	char *line = buffer_extend(out, path_at(tree, leaf)->size);
	if (line == NULL)
		return;
	for (uint32_t id = leaf; id != 0;) {
		const struct path *path = path_at(tree, id);
		char *separator = line + path->size - 1;
		*separator = id == leaf ? ' ' : ';';
		memcpy(separator - path->name_size,
		       profile_string(&tree->names, path->key.name),
		       path->name_size);
		id = path->key.caller;
	}
	buffer_put_decimal(out, path_at(tree, leaf)->count);
	buffer_putc(out, '\n');
}

void
folded_write(const struct profile *profile, struct buffer *out)
{
	struct name_tree tree;
	out->failed |= !name_tree_create(&tree, profile);
	for (uint32_t id = 1; id <= tree.paths.count && !out->failed; id++) {
		if (path_at(&tree, id)->count > 0)
			write_line(&tree, id, out);
	}
	name_tree_destroy(&tree);
}
