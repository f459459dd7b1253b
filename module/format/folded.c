/* Writes folded text. Any thread. */
#include "format/folded.h"

#include <string.h>

#include "format/folding.h"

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
	struct folding folding;
	out->failed |= !folding_create(&folding, profile);
	for (uint32_t id = 1; id <= folding.paths.count && !out->failed; id++) {
		if (path_at(&folding, id)->count > 0)
			write_line(&folding, id, out);
	}
	folding_destroy(&folding);
}
