/*
 * Finds the files that describe a loaded object, and only those of the very
 * same build. Any ordinary thread. The owner does the locking.
 */
#pragma once

#include "base/buffer.h"
#include "session/symbols/elf_file.h"

#define SYSTEM_DEBUG_DIR "/usr/lib/debug"

/** Any of the files may be absent. */
struct object_files {
	struct elf_file binary;
	/** Sought only if the binary has no DWARF. */
	struct elf_file debug;
	/** What dwz has moved out of the DWARF of several objects. */
	struct elf_file shared;
	/** Why there is no binary: an errno value, ESTALE for another build. */
	int binary_error;
	/** The first debug file that was of another build, or NULL. */
	char *rejected_path;
	bool has_dwarf, needs_shared;
};

/**
 * Returns 0, or an errno value if memory or descriptors ran out, so that a
 * later try may find more. Close the files in either case.
 */
int
object_files_open(struct object_files *files,
		  const struct object_identity *object);

/** elf_file_restore() for the files that hold DWARF. */
int
object_files_restore(struct object_files *files);

void
object_files_close(struct object_files *files);

/** The file to read DWARF from, if `has_dwarf`. */
static inline const struct elf_file *
object_files_dwarf(const struct object_files *files)
{
	return files->debug.path != NULL ? &files->debug : &files->binary;
}

/** Opens the file if it is of that build. Returns 0 or an errno value. */
int
binary_try(struct elf_file *file, const struct object_identity *object,
	   const char *path);

/** The same, for whichever file this process has loaded the object from. */
int
binary_open_own(struct elf_file *file, const struct object_identity *object);

/** Appends `/.build-id/ab/cdef.debug`. `size` is not zero. */
void
build_id_append_path(struct buffer *out, const uint8_t *id, size_t size);
