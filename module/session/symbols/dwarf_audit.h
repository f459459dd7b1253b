/* Reads all of an object's DWARF, to judge it. Runs under dwarf_info_run(). */
#pragma once

#include "session/symbols/dwarf_info.h"
#include "session/symbols/symbol_table.h"

struct dwarf_audit {
	const struct symbol_table *symbols;
	/** Functions, by what the DWARF says of them. */
	uint32_t with_lines, assembly, undescribed;
	bool has_lines;
	/** The first fault and its unit, or empty. */
	struct buffer damage;
	/** The base names of the units' source files, each with its NUL. */
	struct buffer sources;
};

/** A dwarf_task that fills in a `struct dwarf_audit`. Takes a closed `info`. */
bool
dwarf_audit_run(struct dwarf_info *info, void *context);

/** A source file that was compiled in without DWARF, or NULL. */
const char *
dwarf_audit_missing_source(const struct dwarf_audit *audit);

void
dwarf_audit_destroy(struct dwarf_audit *audit);
