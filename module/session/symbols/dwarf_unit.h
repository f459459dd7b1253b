/*
 * A compact index of one DWARF compilation unit, which outlives libdw's own
 * tables. Used under dwarf_info_run().
 */
#pragma once

#include "session/symbols/libdw.h"
#include "session/symbols/line_table.h"
#include "session/symbols/ranges.h"

/** Bounds every descent through DIEs, which a damaged file could make deep. */
enum { DIE_DEPTH_MAX = 128 };

struct dwarf_unit {
	/** Of the unit's DIE. */
	uint32_t offset;
	bool is_indexed;
	/** The first thing that could not be read, or NULL. */
	const char *damage;
	/** Values are offsets of DIEs. */
	struct ranges functions;
	struct line_table lines;
};

/** Returns false when out of memory. */
bool
dwarf_unit_index(struct dwarf_unit *unit, Dwarf_Die *die);

/** Frees the index. */
void
dwarf_unit_clear(struct dwarf_unit *unit);

size_t
dwarf_unit_size(const struct dwarf_unit *unit);

/** Reads the line table of a unit's DIE, if any. False for no memory. */
bool
die_read_lines(Dwarf_Die *die, struct line_table *table, bool with_rows);

/** An attribute of the DIE or of its declaration, or NULL. */
static inline const char *
die_text(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	return libdw.dwarf_formstring(
		libdw.dwarf_attr_integrate(die, name, &attribute));
}

/** Adds the code of a DIE. Returns false when out of memory. */
bool
die_add_ranges(Dwarf_Die *die, struct ranges *ranges, uint32_t value,
	       const char **damage);

/** Keeps libdw's latest error, unless there is an earlier one. */
void
damage_note(const char **damage);
