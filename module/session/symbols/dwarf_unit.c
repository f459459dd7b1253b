/* Indexes the functions and lines of a DWARF unit. Under dwarf_info_run(). */
#include "session/symbols/dwarf_unit.h"

#include <dwarf.h>

#include "session/symbols/elf_file.h"

void
damage_note(const char **damage)
{
	const char *message = libdw.dwarf_errmsg(libdw.dwarf_errno());
	if (*damage == NULL)
		*damage = message != NULL ? message : "invalid DWARF";
}

bool
die_add_ranges(Dwarf_Die *die, struct ranges *ranges, uint32_t value,
	       const char **damage)
{
	Dwarf_Addr base, start, end;
	ptrdiff_t next = 0;
	while ((next = libdw.dwarf_ranges(die, next, &base, &start, &end)) >
	       0) {
		if (!ranges_add(ranges, start, end, value))
			return false;
	}
	if (next < 0)
		damage_note(damage);
	return true;
}

static bool
tag_may_hold_functions(int tag)
{
	return tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block ||
	       tag == DW_TAG_namespace || tag == DW_TAG_module ||
	       tag == DW_TAG_class_type || tag == DW_TAG_structure_type ||
	       tag == DW_TAG_union_type;
}

static bool
unit_index_functions(struct dwarf_unit *unit, Dwarf_Die *parent, int depth)
{
	Dwarf_Die die;
	int status = libdw.dwarf_child(parent, &die);
	for (; status == 0; status = libdw.dwarf_siblingof(&die, &die)) {
		int tag = libdw.dwarf_tag(&die);
		if (tag == DW_TAG_subprogram) {
			if (libdw.dwarf_hasattr(&die, DW_AT_declaration))
				continue;
			if (!die_add_ranges(&die, &unit->functions,
					    libdw.dwarf_dieoffset(&die),
					    &unit->damage))
				return false;
		}
		if (tag_may_hold_functions(tag) && depth < DIE_DEPTH_MAX &&
		    !unit_index_functions(unit, &die, depth + 1))
			return false;
	}
	if (status < 0)
		damage_note(&unit->damage);
	return true;
}

static struct cursor
section_cursor(Elf *elf, const char *name)
{
	GElf_Shdr header;
	Elf_Data *data =
		libdw.elf_rawdata(elf_find_section(elf, name, &header), NULL);
	return data != NULL && data->d_buf != NULL
		       ? (struct cursor){data->d_buf, data->d_size, false}
		       : (struct cursor){0};
}

bool
die_read_lines(Dwarf_Die *die, struct line_table *table, bool with_rows)
{
	Dwarf_Attribute attribute;
	if (libdw.dwarf_attr(die, DW_AT_stmt_list, &attribute) == NULL)
		return true;
	Elf *elf = libdw.dwarf_getelf(libdw.dwarf_cu_getdwarf(die->cu));
	struct line_source source = {
		.programs = section_cursor(elf, ".debug_line"),
		.line_strings = section_cursor(elf, ".debug_line_str"),
		.strings = section_cursor(elf, ".debug_str"),
		.directory = die_text(die, DW_AT_comp_dir)};
	if (libdw.dwarf_formudata(&attribute, &source.offset) == 0)
		return line_table_read(table, &source, with_rows);
	damage_note(&table->damage);
	return true;
}

bool
dwarf_unit_index(struct dwarf_unit *unit, Dwarf_Die *die)
{
	unit->is_indexed = unit_index_functions(unit, die, 0) &&
			   die_read_lines(die, &unit->lines, true);
	if (unit->damage == NULL)
		unit->damage = unit->lines.damage;
	ranges_sort(&unit->functions);
	return unit->is_indexed;
}

void
dwarf_unit_clear(struct dwarf_unit *unit)
{
	ranges_destroy(&unit->functions);
	line_table_destroy(&unit->lines);
	*unit = (struct dwarf_unit){.offset = unit->offset};
}

size_t
dwarf_unit_size(const struct dwarf_unit *unit)
{
	return unit->functions.capacity * sizeof(struct range) +
	       line_table_size(&unit->lines);
}
