/* Reads all of an object's DWARF, to judge it. Runs under debug_info_run(). */
#pragma once

#include "native/debug_info.h"
#include "native/symbol_table.h"

struct debug_audit {
	const struct symbol_table *symbols;
	/** Functions, by what the DWARF says of them. */
	uint32_t with_lines, assembly, undescribed;
	bool has_lines;
	/**
	 * The first fault, and the unit that has it. Empty if there is none.
	 */
	struct buffer damage;
	/** The base names of the units' source files, each with its NUL. */
	struct buffer sources;
};

/** A debug_task that fills in a `struct debug_audit`. Takes a closed `info`. */
bool
debug_audit_run(struct debug_info *info, void *context);

/** A source file that was compiled in without DWARF, or NULL. */
const char *
debug_audit_missing_source(const struct debug_audit *audit);

void
debug_audit_destroy(struct debug_audit *audit);
