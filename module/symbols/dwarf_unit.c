/* Indexes the functions and lines of a DWARF unit. Under dwarf_info_run(). */
#include "symbols/dwarf_unit.h"

#include <dwarf.h>

#include "base/memory.h"

void
damage_note(const char **damage)
{
	const char *message = dwarf_errmsg(dwarf_errno());
	if (*damage == NULL)
		*damage = message != NULL ? message : "invalid DWARF";
}

bool
die_add_ranges(Dwarf_Die *die, struct ranges *ranges, uint32_t value,
	       const char **damage)
{
	Dwarf_Addr base, start, end;
	ptrdiff_t next = 0;
	while ((next = dwarf_ranges(die, next, &base, &start, &end)) > 0) {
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
	int status = dwarf_child(parent, &die);
	for (; status == 0; status = dwarf_siblingof(&die, &die)) {
		int tag = dwarf_tag(&die);
		if (tag == DW_TAG_subprogram) {
			if (dwarf_hasattr(&die, DW_AT_declaration))
				continue;
			if (!die_add_ranges(&die, &unit->functions,
					    dwarf_dieoffset(&die),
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

static bool
unit_copy_files(struct dwarf_unit *unit, Dwarf_Files *files, size_t count)
{
	unit->files = memory_new(count + 1, sizeof(*unit->files));
	if (unit->files == NULL)
		return false;
	for (size_t i = 0; i < count; i++) {
		const char *name = dwarf_filesrc(files, i, NULL, NULL);
		unit->files[i] = unit->file_names.size;
		buffer_puts(&unit->file_names, name != NULL ? name : "");
		buffer_putc(&unit->file_names, '\0');
	}
	unit->file_count = count;
	return !unit->file_names.failed;
}

static void
unit_add_row(struct dwarf_unit *unit, Dwarf_Line *line)
{
	Dwarf_Addr address;
	Dwarf_Files *files;
	size_t file;
	int number;
	bool is_end;
	if (dwarf_lineaddr(line, &address) != 0 || address > UINT32_MAX ||
	    dwarf_lineno(line, &number) != 0 ||
	    dwarf_lineendsequence(line, &is_end) != 0 ||
	    dwarf_line_file(line, &files, &file) != 0)
		return;
	struct line_row row = {address, is_end ? 0 : number, file};
	/* Of the rows at one address, the last describes the instruction. */
	uint32_t count = unit->row_count;
	if (count > 0 && unit->rows[count - 1].address == row.address)
		count--;
	if (count == 0 || unit->rows[count - 1].line != row.line ||
	    unit->rows[count - 1].file != row.file)
		unit->rows[count++] = row;
	unit->row_count = count;
}

static bool
unit_index_lines(struct dwarf_unit *unit, Dwarf_Die *die)
{
	Dwarf_Lines *lines;
	Dwarf_Files *files;
	size_t count, file_count;
	if (!dwarf_hasattr(die, DW_AT_stmt_list))
		return true;
	if (dwarf_getsrclines(die, &lines, &count) != 0 ||
	    dwarf_getsrcfiles(die, &files, &file_count) != 0) {
		damage_note(&unit->damage);
		return true;
	}
	unit->rows = memory_new(count + 1, sizeof(*unit->rows));
	if (unit->rows == NULL)
		return false;
	for (size_t i = 0; i < count; i++)
		unit_add_row(unit, dwarf_onesrcline(lines, i));
	struct line_row *fitted = memory_resize(
		unit->rows, (unit->row_count + 1) * sizeof(*fitted));
	if (fitted != NULL)
		unit->rows = fitted;
	return unit_copy_files(unit, files, file_count);
}

bool
dwarf_unit_index(struct dwarf_unit *unit, Dwarf_Die *die)
{
	unit->is_indexed = unit_index_functions(unit, die, 0) &&
			   unit_index_lines(unit, die);
	ranges_sort(&unit->functions);
	return unit->is_indexed;
}

void
dwarf_unit_clear(struct dwarf_unit *unit)
{
	ranges_destroy(&unit->functions);
	memory_free(unit->rows);
	memory_free(unit->files);
	buffer_destroy(&unit->file_names);
	*unit = (struct dwarf_unit){.offset = unit->offset};
}

size_t
dwarf_unit_size(const struct dwarf_unit *unit)
{
	return unit->functions.capacity * sizeof(struct range) +
	       unit->row_count * sizeof(*unit->rows) +
	       unit->file_count * sizeof(*unit->files) +
	       unit->file_names.capacity;
}

const struct line_row *
dwarf_unit_row(const struct dwarf_unit *unit, uint32_t address)
{
	uint32_t low = 0, high = unit->row_count;
	while (low < high) {
		uint32_t middle = low + (high - low) / 2;
		if (unit->rows[middle].address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low > 0 && unit->rows[low - 1].line != 0 ? &unit->rows[low - 1]
							: NULL;
}

const char *
dwarf_unit_file(const struct dwarf_unit *unit, uint64_t number)
{
	return number < unit->file_count
		       ? unit->file_names.data + unit->files[number]
		       : "";
}
