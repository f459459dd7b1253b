/*
 * The functions that an object's ELF symbol tables name, copied out of its
 * files. Any ordinary thread. The owner does the locking.
 */
#pragma once

#include "session/symbols/object_files.h"
#include "session/symbols/ranges.h"

struct symbol_table {
	/** Symbols with a size, and without. Values are offsets of entries. */
	struct ranges functions, labels;
	/** An entry is a byte of flags and a name. */
	struct buffer entries;
	/** The names of the linked source files, each with its NUL. */
	struct buffer sources;
	/** The fullest table that was read, or NULL for none. */
	const struct elf_file *file;
	const char *section;
	/** False if that table has only exported functions. */
	bool is_complete;
	/** What a table needs that was left out for want of memory, or 0. */
	size_t excess;
};

/** Returns false when out of memory. Destroy the table in either case. */
bool
symbol_table_load(struct symbol_table *table, const struct object_files *files);

void
symbol_table_destroy(struct symbol_table *table);

size_t
symbol_table_size(const struct symbol_table *table);

/**
 * The linker's name for the function around `address`, or NULL. Sets `is_stub`
 * if the address is only on the way to that function, in the PLT.
 */
const char *
symbol_table_find(const struct symbol_table *table, uint32_t address,
		  uint32_t function_start, bool *is_stub);

/**
 * Steps through the functions that have a size, from a `cursor` of 0, without
 * aliases and stubs. Returns a start address, or 0 at the end.
 */
uint32_t
symbol_table_next(const struct symbol_table *table, uint32_t *cursor);
