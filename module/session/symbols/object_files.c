/* Searches for an object's binary and debug files. Any ordinary thread. */
#include "session/symbols/object_files.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/os/arena.h"
#include "base/os/environment.h"
#include "base/os/proc.h"
#include "base/text.h"
#include "session/interfaces/subject.h"
#include "session/symbols/libdw.h"

/** The search for one debug file. */
struct search {
	struct object_files *files;
	struct elf_file *found;
	/** The file must have this build id or, if there is none, this CRC. */
	const uint8_t *id;
	size_t id_size;
	uint32_t crc;
	/** The name in a link, and the directory of the file that links. */
	const char *name;
	char directory[PATH_MAX];
	/** The candidate. */
	struct buffer path;
	int shortage;
};

void
build_id_append_path(struct buffer *out, const uint8_t *id, size_t size)
{
	buffer_printf(out, "/.build-id/%02x/", id[0]);
	for (size_t i = 1; i < size; i++)
		buffer_printf(out, "%02x", id[i]);
	buffer_puts(out, ".debug");
}

static bool
elf_has_dwarf(Elf *elf)
{
	GElf_Shdr header;
	return elf_find_section(elf, ".debug_info", &header) != NULL ||
	       elf_find_section(elf, ".zdebug_info", &header) != NULL;
}

static int
search_open(struct search *search, const char *path)
{
	int code = elf_file_open(search->found, path);
	if (code != 0)
		return code;
	errno = 0;
	if (search->id_size > 0
		    ? elf_file_has_build_id(search->found, search->id,
					    search->id_size)
		    : elf_file_has_crc(search->found, search->crc))
		return 0;
	code = arena_has_run_out() ? ENOMEM : ESTALE;
	elf_file_close(search->found);
	return code;
}

/** Tries the candidate, unless the search is over, and clears it. */
static void
search_try(struct search *search)
{
	struct object_files *files = search->files;
	const char *path = buffer_text(&search->path);
	if (search->found->path == NULL && search->shortage == 0) {
		int code = search->path.failed ? ENOMEM
					       : search_open(search, path);
		if (code == ESTALE && files->rejected_path == NULL &&
		    (files->rejected_path = strdup(path)) == NULL)
			code = ENOMEM;
		if (is_shortage(code))
			search->shortage = code;
	}
	buffer_truncate(&search->path, 0);
}

static void
search_root(struct search *search, const char *root, int length)
{
	if (search->id_size > 0) {
		buffer_append(&search->path, root, length);
		build_id_append_path(&search->path, search->id,
				     search->id_size);
		search_try(search);
	}
	buffer_printf(&search->path, "%.*s%s/%s", length, root,
		      search->directory, search->name);
	search_try(search);
	buffer_printf(&search->path, "%.*s/%s", length, root,
		      text_basename(search->name));
	search_try(search);
}

/** `origin` is the path of the file that links. Returns the shortage. */
static int
search_run(struct search *search, const char *origin)
{
	char *directory = search->directory;
	if (realpath(origin, directory) == NULL)
		snprintf(directory, sizeof(search->directory), "%s", origin);
	char *slash = strrchr(directory, '/');
	if (slash != NULL)
		*slash = '\0';

	const char *roots = environment_get(VARIABLE_DEBUG_DIRS);
	while (roots != NULL && *roots != '\0') {
		int length = (int)strcspn(roots, ":");
		if (length > 0)
			search_root(search, roots, length);
		roots += length + (roots[length] == ':');
	}
	search_root(search, SYSTEM_DEBUG_DIR, sizeof(SYSTEM_DEBUG_DIR) - 1);
	const char *theirs = subject->debug_directory;
	if (theirs != NULL)
		search_root(search, theirs, (int)strlen(theirs));
	/* A link may give the name of the very file that holds it. */
	if (slash == NULL || strcmp(slash + 1, search->name) != 0) {
		if (search->name[0] != '/')
			buffer_printf(&search->path, "%s/", directory);
		buffer_puts(&search->path, search->name);
		search_try(search);
	}
	buffer_printf(&search->path, "%s/.debug/%s", directory, search->name);
	search_try(search);
	buffer_destroy(&search->path);
	return search->shortage;
}

/** `binary` is NULL if that file is gone or of another build. */
static int
find_debug_file(struct object_files *files,
		const struct object_identity *object, Elf *binary)
{
	struct search search = {.files = files,
				.found = &files->debug,
				.id = object->build_id,
				.id_size = object->build_id_size};
	if (binary != NULL)
		search.name =
			libdw.dwelf_elf_gnu_debuglink(binary, &search.crc);
	char usual_name[OBJECT_PATH_MAX + sizeof(".debug")];
	if (search.name == NULL) {
		if (search.id_size == 0)
			return 0;
		snprintf(usual_name, sizeof(usual_name), "%s.debug",
			 text_basename(object->path));
		search.name = usual_name;
	}
	bool has_own_path = binary != NULL && object->role == OBJECT_LIBRARY;
	return search_run(&search,
			  has_own_path ? files->binary.path : object->path);
}

static int
find_shared_file(struct object_files *files, Elf *elf)
{
	GElf_Shdr header;
	Elf_Data *link = libdw.elf_rawdata(
		elf_find_section(elf, ".gnu_debugaltlink", &header), NULL);
	if (link == NULL || link->d_buf == NULL)
		return 0;
	files->needs_shared = true;
	size_t id_offset = strnlen(link->d_buf, link->d_size) + 1;
	if (id_offset >= link->d_size)
		return 0;
	struct search search = {.files = files,
				.found = &files->shared,
				.id = (uint8_t *)link->d_buf + id_offset,
				.id_size = link->d_size - id_offset,
				.name = link->d_buf};
	return search_run(&search, object_files_dwarf(files)->path);
}

int
binary_try(struct elf_file *file, const struct object_identity *object,
	   const char *path)
{
	int code = elf_file_open(file, path);
	errno = 0;
	if (code != 0 || elf_file_matches(file, object))
		return code;
	code = arena_has_run_out() ? ENOMEM : ESTALE;
	elf_file_close(file);
	return code;
}

/**
 * Asks the kernel, since the loader's path misleads after a change of
 * directory, or once a symbolic link points at a newer version. Returns 0 or an
 * errno value.
 */
static int
find_mapped_path(const struct object_identity *identity, char path[PATH_MAX])
{
	struct object object = {0};
	int left = OBJECT_COUNT_MAX;
	do {
		if (left-- == 0 || !object_next(&object, PEEK_BY_SYSCALL))
			return ENOENT;
	} while (!object_identity_equals(&object.identity, identity));
	struct buffer maps = {0};
	struct error error = {.code = ENOENT};
	proc_read(0, "maps", &maps, &error);
	const char *name = NULL;
	struct mapping mapping;
	for (char *rest = maps.data;
	     name == NULL && mapping_next(&rest, &mapping);) {
		if (mapping.start <= object.code_start &&
		    object.code_start < mapping.end && mapping.name[0] == '/')
			name = mapping.name;
	}
	int code = name != NULL ? 0 : error.code;
	if (code == 0)
		snprintf(path, PATH_MAX, "%s", name);
	buffer_destroy(&maps);
	return code;
}

int
binary_open_own(struct elf_file *file, const struct object_identity *object)
{
	if (object->role == OBJECT_PROGRAM) {
		int code = binary_try(file, object, "/proc/self/exe");
		/* The kernel lets nobody write to a running program. */
		file->may_map = code == 0;
		if (code == 0 || is_shortage(code))
			return code;
	}
	int code = binary_try(file, object, object->path);
	if (code == 0 || is_shortage(code))
		return code;
	char path[PATH_MAX];
	int second = find_mapped_path(object, path);
	if (second == 0)
		second = binary_try(file, object, path);
	return second == 0 || is_shortage(second) ? second : code;
}

/** A reader for the file that should hold the DWARF; notes whether it does. */
static Elf *
read_dwarf_file(struct object_files *files, int *shortage)
{
	errno = 0;
	Elf *elf = elf_file_read(object_files_dwarf(files));
	files->has_dwarf = elf_has_dwarf(elf);
	if (arena_has_run_out())
		*shortage = ENOMEM;
	return elf;
}

int
object_files_open(struct object_files *files,
		  const struct object_identity *object)
{
	*files = (struct object_files){0};
	struct error error;
	if (libdw_load(&error) != 0)
		return error.code;
	files->binary_error =
		object->role == OBJECT_VDSO
			? elf_file_open_vdso(&files->binary, object->path)
			: subject->open_binary(&files->binary, object);
	if (is_shortage(files->binary_error))
		return files->binary_error;
	int shortage = 0;
	Elf *elf = read_dwarf_file(files, &shortage);
	if (!files->has_dwarf && shortage == 0) {
		shortage = find_debug_file(files, object, elf);
		libdw.elf_end(elf);
		elf = read_dwarf_file(files, &shortage);
	}
	if (files->has_dwarf && shortage == 0)
		shortage = find_shared_file(files, elf);
	libdw.elf_end(elf);
	return shortage;
}

int
object_files_restore(struct object_files *files)
{
	int code = elf_file_restore(files->debug.path != NULL ? &files->debug
							      : &files->binary);
	return code != 0 ? code : elf_file_restore(&files->shared);
}

void
object_files_close(struct object_files *files)
{
	elf_file_close(&files->binary);
	elf_file_close(&files->debug);
	elf_file_close(&files->shared);
	free(files->rejected_path);
	*files = (struct object_files){0};
}
