/*
 * The line table of one DWARF unit, of version 2 to 5. libdw's reader takes
 * large blocks from malloc(). Any ordinary thread. The owner does the locking.
 */
#pragma once

#include "analysis/format/cursor.h"
#include "base/buffer.h"

/** Holds up to the next row. Line 0 is code with no line, or no code. */
struct line_row {
	uint32_t address, line, file;
};

/** All zeroes is empty. */
struct line_table {
	/** In order of address. */
	struct line_row *rows;
	uint32_t row_count, row_capacity;
	/** A uint32_t for each file: its offset in `paths`. */
	struct buffer files;
	struct buffer paths;
	/** Why it is incomplete, or NULL. */
	const char *damage;
};

struct line_source {
	/** .debug_line, .debug_line_str and .debug_str. */
	struct cursor programs, line_strings, strings;
	/** The unit's DW_AT_stmt_list, and its DW_AT_comp_dir or NULL. */
	uint64_t offset;
	const char *directory;
};

/** Fills an empty table. Returns false when out of memory. */
bool
line_table_read(struct line_table *table, const struct line_source *source,
		bool with_rows);

void
line_table_destroy(struct line_table *table);

size_t
line_table_size(const struct line_table *table);

/** NULL if the address has no line. */
const struct line_row *
line_table_row(const struct line_table *table, uint32_t address);

/** Empty for a number that is not in the table. */
const char *
line_table_file(const struct line_table *table, uint64_t number);
