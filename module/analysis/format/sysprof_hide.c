/* Takes the source of chunks out of a host's sysprof file. Any thread. */
#include <string.h>

#include "analysis/format/cursor.h"
#include "analysis/format/sysprof.h"
#include "reading/vm/chunk_name.h"

/** A size, `=` and a label with a hash. */
enum { NEW_NAME_MAX = 24 };

/** Passes over the name. Returns the size of what replaces it, or 0. */
static size_t
rename_chunk(struct cursor *input, char name[2 + LUA_FILE_MAX])
{
	char chunk[CHUNK_NAME_MAX] = {0};
	uint64_t size = cursor_varint(input);
	memcpy(chunk, cursor_take(input, size), MIN(size, sizeof(chunk) - 1));
	chunk_note_length(chunk, size);
	if (!chunk_is_hidden(chunk))
		return 0;
	name[1] = '=';
	lua_chunk_label(name + 2, chunk);
	name[0] = (char)strlen(name + 1);
	return 1 + name[0];
}

/** In place, since the file may take most of the memory that there is. */
static void
rename_chunks(struct buffer *file, const size_t *offsets, size_t count)
{
	size_t size = file->size, done = 0;
	if (buffer_extend(file, count * NEW_NAME_MAX) == NULL)
		return;
	char *to = file->data;
	const char *from = memmove(to + count * NEW_NAME_MAX, to, size);
	for (size_t i = 0; i < count; i++) {
		struct cursor input = {
			.next = (const void *)(from + offsets[i]),
			.left = size - offsets[i]};
		char name[2 + LUA_FILE_MAX];
		size_t name_size = rename_chunk(&input, name);
		if (name_size == 0)
			continue;
		memmove(to, from + done, offsets[i] - done);
		to = mempcpy(to + offsets[i] - done, name, name_size);
		done = size - input.left;
	}
	memmove(to, from + done, size - done);
	buffer_truncate(file, to - file->data + size - done);
}

int
sysprof_hide_sources(struct buffer *file, struct error *error)
{
	struct buffer offsets = {0};
	int status = sysprof_find_chunks(file, &offsets, error);
	if (status == 0 && !offsets.failed)
		rename_chunks(file, (const void *)offsets.data,
			      offsets.size / sizeof(size_t));
	if (status == 0 && (offsets.failed || file->failed))
		status = error_out_of_memory(error);
	if (status != 0)
		buffer_destroy(file);
	buffer_destroy(&offsets);
	return status;
}
