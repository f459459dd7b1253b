/* Tells assembly from broken DWARF, unit by unit. Under dwarf_info_run(). */
#include "session/symbols/dwarf_audit.h"

#include <dwarf.h>
#include <string.h>

#include "base/text.h"
#include "base/util.h"

#include "session/symbols/libdw.h"

static bool
unit_is_assembly(Dwarf_Die *die)
{
	return libdw.dwarf_srclang(die) == DW_LANG_Mips_Assembler;
}

/**
 * Only GCC describes every function at every level of -g, so only in its units
 * is a gap a fault.
 */
static const char *
unit_find_gap(struct dwarf_info *info, const struct dwarf_unit *unit,
	      Dwarf_Die *die)
{
	const char *producer = die_text(die, DW_AT_producer);
	if (producer == NULL || !text_starts_with(producer, "GNU C") ||
	    libdw.dwarf_tag(die) == DW_TAG_skeleton_unit ||
	    libdw.dwarf_hasattr(die, DW_AT_GNU_dwo_name))
		return NULL;
	if (unit->functions.count > 0 && unit->lines.row_count == 0)
		return "functions without a line table";
	Dwarf_Die function;
	if (unit->lines.row_count > 0 && libdw.dwarf_child(die, &function) != 0)
		return "code without functions";
	for (uint32_t i = 0; i < unit->functions.count; i++) {
		if (libdw.dwarf_offdie(info->own.dwarf,
				       unit->functions.items[i].value,
				       &function) == NULL ||
		    (!libdw.dwarf_hasattr_integrate(&function,
						    DW_AT_decl_line) &&
		     !libdw.dwarf_hasattr_integrate(&function,
						    DW_AT_artificial)))
			return "a compiled function without a declaration line";
	}
	return NULL;
}

static void
audit_note(struct dwarf_audit *audit, const char *damage, const char *unit_name)
{
	if (damage == NULL || audit->damage.size > 0)
		return;
	buffer_puts(&audit->damage, damage);
	if (unit_name != NULL)
		buffer_printf(&audit->damage, ", in %s", unit_name);
}

static bool
audit_unit(struct dwarf_audit *audit, struct dwarf_info *info,
	   struct dwarf_unit *unit)
{
	Dwarf_Die die;
	if (!dwarf_info_enter(info, unit, &die))
		return false;
	const char *name = libdw.dwarf_diename(&die);
	audit_note(audit, unit->damage, name);
	audit_note(audit, unit_find_gap(info, unit, &die), name);
	audit->has_lines |= unit->lines.row_count > 0;
	if (name != NULL) {
		name = text_basename(name);
		buffer_append(&audit->sources, name, strlen(name) + 1);
	}
	return true;
}

/** What the linker adds from the compiler's and libc's archives. */
static bool
function_is_runtime(const char *name)
{
	return (name[0] == '_' && name[1] != 'Z') ||
	       strcmp(name, "atexit") == 0 ||
	       strcmp(name, "at_quick_exit") == 0 ||
	       strcmp(name, "pthread_atfork") == 0;
}

static bool
audit_function(struct dwarf_audit *audit, struct dwarf_info *info,
	       uint32_t start)
{
	const struct range *range = ranges_find(&info->code, start);
	if (range == NULL) {
		bool is_stub;
		audit->undescribed += !function_is_runtime(
			symbol_table_find(audit->symbols, start, 0, &is_stub));
		return true;
	}
	struct dwarf_unit *unit = &info->units[range->value];
	Dwarf_Die die;
	if (!dwarf_info_enter(info, unit, &die))
		return false;
	bool is_described = line_table_row(&unit->lines, start) != NULL ||
			    ranges_find(&unit->functions, start) != NULL;
	/* An asm statement puts undescribed functions in a compiled unit. */
	if (unit_is_assembly(&die) || (!is_described && unit->damage == NULL))
		audit->assembly++;
	else if (unit->damage == NULL && unit->lines.row_count > 0)
		audit->with_lines++;
	return true;
}

bool
dwarf_audit_run(struct dwarf_info *info, void *context)
{
	struct dwarf_audit *audit = context;
	for (uint32_t i = 0; i < info->unit_count; i++) {
		if (!audit_unit(audit, info, &info->units[i]))
			return false;
	}
	uint32_t cursor = 0, start;
	while ((start = symbol_table_next(audit->symbols, &cursor)) != 0) {
		if (!audit_function(audit, info, start))
			return false;
	}
	return !audit->damage.failed && !audit->sources.failed;
}

/** The start-up files that every link takes in are not the user's to build. */
static bool
source_is_compiled(const char *name)
{
	static const char *const endings[] = {".c",   ".cc", ".cpp",
					      ".cxx", ".C",  ".c++"};
	for (size_t i = 0; i < lengthof(endings); i++) {
		if (text_ends_with(name, endings[i]))
			return !text_starts_with(name, "crt") &&
			       strcmp(name, "offloadstuff.c") != 0;
	}
	return false;
}

static bool
names_include(const struct buffer *names, const char *name)
{
	for (size_t at = 0; at < names->size;
	     at += strlen(names->data + at) + 1) {
		if (strcmp(names->data + at, name) == 0)
			return true;
	}
	return false;
}

const char *
dwarf_audit_missing_source(const struct dwarf_audit *audit)
{
	const struct buffer *linked = &audit->symbols->sources;
	for (size_t at = 0; at < linked->size;
	     at += strlen(linked->data + at) + 1) {
		const char *name = text_basename(linked->data + at);
		if (source_is_compiled(name) &&
		    !names_include(&audit->sources, name))
			return name;
	}
	return NULL;
}

void
dwarf_audit_destroy(struct dwarf_audit *audit)
{
	buffer_destroy(&audit->damage);
	buffer_destroy(&audit->sources);
}
