/*
 * A compact index of one DWARF compilation unit, which outlives libdw's own
 * tables. Used under dwarf_info_run().
 */
#pragma once

#include <elfutils/libdw.h>

#include "base/buffer.h"
#include "symbols/ranges.h"

/** Bounds every descent through DIEs, which a damaged file could make deep. */
enum { DIE_DEPTH_MAX = 128 };

/** Holds up to the next row. Line 0 is code with no line, or no code. */
struct line_row {
	uint32_t address, line, file;
};

struct dwarf_unit {
	/** Of the unit's DIE. */
	uint32_t offset;
	bool is_indexed;
	/**
	 * libdw's words for the first thing that it could not read, or NULL.
	 */
	const char *damage;
	/** Values are offsets of DIEs. */
	struct ranges functions;
	struct line_row *rows;
	uint32_t row_count, file_count;
	/** Offsets into `file_names`. */
	uint32_t *files;
	struct buffer file_names;
};

/** Returns false when out of memory. */
bool
dwarf_unit_index(struct dwarf_unit *unit, Dwarf_Die *die);

/** Frees the index. */
void
dwarf_unit_clear(struct dwarf_unit *unit);

size_t
dwarf_unit_size(const struct dwarf_unit *unit);

/** NULL if the address has no line. */
const struct line_row *
dwarf_unit_row(const struct dwarf_unit *unit, uint32_t address);

/** Empty for a number that is not in the unit's table. */
const char *
dwarf_unit_file(const struct dwarf_unit *unit, uint64_t number);

/** An attribute of the DIE or of its declaration, or NULL. */
static inline const char *
die_text(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

/** Adds the code of a DIE. Returns false when out of memory. */
bool
die_add_ranges(Dwarf_Die *die, struct ranges *ranges, uint32_t value,
	       const char **damage);

/** Keeps libdw's latest error, unless there is an earlier one. */
void
damage_note(const char **damage);
