/* Writes folded text, `outer;inner count` a line. Any thread. */
#include "analysis/format/format.h"

#include <string.h>

#include "analysis/format/name_tree.h"

/** Fills the line from its end, because a path links to its caller. */
static void
write_line(const struct name_tree *tree, uint32_t leaf, struct buffer *out)
{
	size_t size = 0;
	for (uint32_t id = leaf; id != 0; id = path_at(tree, id)->caller)
		size += tree->facts[path_at(tree, id)->name].size + 1;
	char *end = buffer_extend(out, size);
	if (end == NULL)
		return;
	end += size;
	for (uint32_t id = leaf; id != 0; id = path_at(tree, id)->caller) {
		uint32_t name = path_at(tree, id)->name;
		*--end = id == leaf ? ' ' : ';';
		end -= tree->facts[name].size;
		memcpy(end, profile_string(&tree->names, name),
		       tree->facts[name].size);
	}
	buffer_put_decimal(out, tree->counts[leaf]);
	buffer_putc(out, '\n');
}

void
folded_write(const struct profile *profile, struct buffer *out)
{
	const struct report *report = &profile->report;
	if (report_is_foreign(report) && report->origin != ORIGIN_PARKED)
		buffer_printf(out, FOLDED_TYPE_COMMENT "%s (%s)\n",
			      report->type, report->unit);
	struct name_tree tree;
	out->failed |= !name_tree_create(&tree, profile);
	for (uint32_t id = 1; id <= tree.paths.count && !out->failed; id++) {
		if (tree.counts[id] > 0)
			write_line(&tree, id, out);
	}
	name_tree_destroy(&tree);
}
