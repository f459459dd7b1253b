/*
 * An ELF file that is held open, so that it can be read after it is deleted.
 * Reads files, so never in a signal handler. The owner does the locking.
 */
#pragma once

#include <gelf.h>
#include <sys/stat.h>

#include "reading/unwind/object.h"

struct elf_file {
	/** NULL unless the file is open. */
	char *path;
	int fd;
	/** Only for a file that cannot shrink, or a read would be a SIGBUS. */
	bool may_map;
	/** Stands in for `fd` where there is no file. */
	char *image;
	int64_t size, modified;
	dev_t device;
	ino_t inode;
};

/** Returns 0 or an errno value. `file` is closed or all zeroes. */
int
elf_file_open(struct elf_file *file, const char *path);

/** The same for the library that the kernel puts in every process. */
int
elf_file_open_vdso(struct elf_file *file, const char *name);

/**
 * Opens the file again if the host has closed our descriptor. Returns 0 or the
 * errno value of a shortage; a file that is gone stays unreadable.
 */
int
elf_file_restore(struct elf_file *file);

/** Takes a file that is not open. */
void
elf_file_close(struct elf_file *file);

/**
 * A new reader for headers and small sections, to be used at once and ended
 * with elf_end(). NULL if the file is not open, is not ELF, or has been written
 * to since it was opened.
 */
Elf *
elf_file_read(const struct elf_file *file);

/** False unless all of the bytes could be read. */
bool
elf_file_copy(const struct elf_file *file, void *out, size_t size,
	      uint64_t offset);

bool
elf_file_has_build_id(const struct elf_file *file, const void *id, size_t size);

/** Whether this is the very build that was loaded. */
bool
elf_file_matches(const struct elf_file *file,
		 const struct object_identity *object);

/** Checks the sum that a debuglink holds. */
bool
elf_file_has_crc(const struct elf_file *file, uint32_t crc);

/** Steps to the next section, from NULL. Its name, or NULL at the end. */
const char *
elf_next_section(Elf *elf, Elf_Scn **section, GElf_Shdr *header);

/** NULL unless the file has content for that section. Takes a NULL `elf`. */
Elf_Scn *
elf_find_section(Elf *elf, const char *name, GElf_Shdr *header);
