/*
 * The files of another process, through its own root, since it may be in a
 * container. Root must not read a source for it that it could not read itself.
 * Any thread.
 */
#pragma once

#include <sys/stat.h>

#include "session/symbols/object_files.h"

/** Holds the process's root, working directory and program open. */
int
remote_files_hold(pid_t pid, struct error *error);

/** From now on, sources are opened with no more rights than this process has.
 */
void
remote_files_limit_to(pid_t pid);

/* As in struct subject. */

extern char remote_debug_directory[];

int
remote_files_open_binary(struct elf_file *file,
			 const struct object_identity *object);

int
remote_files_stat(const char *path, struct stat *status);

int
remote_files_read(const char *path, size_t size_max, struct buffer *text,
		  struct error *error);
