/* Finds a loaded object among the kernel's mappings. Any ordinary thread. */
#include "symbols/mapped_path.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "os/descriptors.h"

bool
object_identity_equals(const struct object_identity *a,
		       const struct object_identity *b)
{
	return a->code_digest == b->code_digest &&
	       a->build_id_size == b->build_id_size &&
	       memcmp(a->build_id, b->build_id, a->build_id_size) == 0 &&
	       strcmp(a->path, b->path) == 0;
}

static bool
maps_find(FILE *maps, uintptr_t address, char *path, size_t size)
{
	char *line = NULL;
	size_t capacity = 0;
	const char *name = NULL;
	while (name == NULL && getline(&line, &capacity, maps) > 0) {
		char *dash;
		if (strtoull(line, &dash, 16) <= address && *dash == '-' &&
		    address < strtoull(dash + 1, NULL, 16))
			name = strchr(line, '/');
	}
	bool found = name != NULL;
	if (found)
		snprintf(path, size, "%.*s", (int)strcspn(name, "\n"), name);
	free(line);
	return found;
}

bool
object_mapped_path(const struct object_identity *identity, char *path,
		   size_t size)
{
	struct object object = {0};
	int left = OBJECT_COUNT_MAX;
	do {
		if (left-- == 0 || !object_next(&object, PEEK_BY_SYSCALL))
			return false;
	} while (!object_identity_equals(&object.identity, identity));
	int fd = descriptor_open("/proc/self/maps", O_RDONLY, 0);
	FILE *maps = fd >= 0 ? fdopen(fd, "r") : NULL;
	if (maps == NULL) {
		descriptor_close(fd);
		return false;
	}
	bool found = maps_find(maps, object.code_start, path, size);
	fork_hold();
	descriptor_forget(fd);
	fclose(maps);
	fork_release();
	return found;
}
