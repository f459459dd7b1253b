/*
 * Chosen sections of an ELF file, uncompressed and in memory. libelf would take
 * them from malloc(), and freeing them would raise glibc's mmap threshold. Any
 * ordinary thread. The owner does the locking.
 */
#pragma once

#include "session/symbols/elf_file.h"

/** All zeroes is empty. */
struct elf_image {
	/** Needs no descriptor. NULL if the file cannot be read. */
	Elf *elf;
	char *block;
};

/** Sees `.zdebug_x` as `.debug_x`. */
typedef bool
section_filter(const char *name);

/** The uncompressed size of those sections. */
size_t
elf_image_size(const struct elf_file *file, section_filter *is_wanted);

/** The memory that loading takes: none where the file can be mapped. */
size_t
elf_image_cost(const struct elf_file *file, section_filter *is_wanted);

/**
 * Sections keep their numbers. Those that are unwanted or damaged become
 * SHT_NOBITS. Returns false when out of memory; destroy it in either case.
 */
bool
elf_image_load(struct elf_image *image, const struct elf_file *file,
	       section_filter *is_wanted);

void
elf_image_destroy(struct elf_image *image);
