/* Runs DWARF line programs (DWARF 5, section 6.2). Any ordinary thread. */
#include "session/symbols/line_table.h"

#include <dwarf.h>
#include <string.h>

#include "base/budget.h"
#include "base/memory.h"
#include "base/sort.h"

/** A damaged table could repeat one long directory without end. */
enum { PATHS_SIZE_MAX = 4 << 20 };

struct reader {
	struct line_table *table;
	const struct line_source *source;
	/** Damage of any kind ends these. */
	struct cursor header, program;
	unsigned version, offset_size, instruction_size;
	unsigned line_range, opcode_base;
	int line_base;
	const unsigned char *operand_counts;
	/** An array of `const char *`. */
	struct buffer directories;
	bool is_out_of_memory, is_unsorted;
};

struct registers {
	uint64_t address;
	uint32_t line, file;
	/** The linker moves the code that it discards to address 0. */
	bool is_live;
};

static uint64_t
take_number(struct cursor *cursor, size_t size)
{
	const unsigned char *bytes = cursor_take(cursor, size);
	uint64_t number = 0;
	while (bytes != NULL && size-- > 0)
		number = number << 8 | bytes[size];
	return number;
}

/** Signed LEB128, in two's complement. */
static uint64_t
take_signed(struct cursor *cursor)
{
	size_t left = cursor->left;
	uint64_t number = cursor_varint(cursor);
	size_t bits = 7 * (left - cursor->left);
	if (bits > 0 && bits < 64 && number >> (bits - 1) != 0)
		number |= UINT64_MAX << bits;
	return number;
}

static const char *
take_string(struct cursor *cursor)
{
	size_t length = cursor->left > 0 ? strnlen((const char *)cursor->next,
						   cursor->left)
					 : 0;
	const char *text = cursor_take(cursor, length + 1);
	return text != NULL ? text : "";
}

static struct cursor
take_part(struct cursor *cursor, uint64_t size)
{
	const unsigned char *bytes =
		cursor->left > 0 ? cursor_take(cursor, size) : NULL;
	return (struct cursor){bytes, bytes != NULL ? size : 0, bytes == NULL};
}

static const char *
take_string_in(struct reader *reader, struct cursor section)
{
	uint64_t offset = take_number(&reader->header, reader->offset_size);
	if (offset >= section.left) {
		reader->header.ended = true;
		return "";
	}
	cursor_take(&section, offset);
	return take_string(&section);
}

static void
add_directory(struct reader *reader, const char *name)
{
	buffer_append(&reader->directories, (const void *)&name, sizeof(name));
}

static void
add_file(struct reader *reader, const char *name, uint64_t directory_number)
{
	struct line_table *table = reader->table;
	const char *directory = NULL;
	if (directory_number < reader->directories.size / sizeof(directory))
		directory =
			((const char **)
				 reader->directories.data)[directory_number];
	uint32_t start = table->paths.size;
	if (start > PATHS_SIZE_MAX) {
		reader->header.ended = true;
		return;
	}
	buffer_append(&table->files, &start, sizeof(start));
	if (directory != NULL && *name != '/' && *name != '\0') {
		buffer_puts(&table->paths, directory);
		buffer_putc(&table->paths, '/');
	}
	buffer_append(&table->paths, name, strlen(name) + 1);
}

/** Before version 5. Returns false at the end of the list. */
static bool
read_old_file(struct reader *reader, struct cursor *in)
{
	const char *name = take_string(in);
	if (*name == '\0')
		return false;
	add_file(reader, name, cursor_varint(in));
	/* Its time and size. */
	cursor_varint(in);
	cursor_varint(in);
	return true;
}

static void
read_old_lists(struct reader *reader)
{
	add_directory(reader, reader->source->directory);
	for (const char *name; *(name = take_string(&reader->header)) != '\0';)
		add_directory(reader, name);
	/* These versions count files from 1. */
	add_file(reader, "", 0);
	while (read_old_file(reader, &reader->header))
		continue;
}

struct field {
	uint64_t number;
	const char *text;
};

static struct field
read_field(struct reader *reader, uint64_t form)
{
	struct cursor *in = &reader->header;
	struct field field = {0, ""};
	if (form == DW_FORM_string)
		field.text = take_string(in);
	else if (form == DW_FORM_line_strp)
		field.text =
			take_string_in(reader, reader->source->line_strings);
	else if (form == DW_FORM_strp)
		field.text = take_string_in(reader, reader->source->strings);
	else if (form == DW_FORM_udata)
		field.number = cursor_varint(in);
	else if (form == DW_FORM_data1 || form == DW_FORM_data2)
		field.number = take_number(in, form == DW_FORM_data1 ? 1 : 2);
	else if (form == DW_FORM_data4 || form == DW_FORM_data8)
		field.number = take_number(in, form == DW_FORM_data4 ? 4 : 8);
	else if (form == DW_FORM_data16 || form == DW_FORM_block)
		cursor_take(in, form == DW_FORM_block ? cursor_varint(in) : 16);
	else
		in->ended = true;
	return field;
}

/** In version 5, a list begins with the layout of its entries. */
static void
read_list(struct reader *reader, bool is_of_files)
{
	struct cursor *in = &reader->header;
	unsigned field_count = cursor_byte(in);
	struct cursor layout = *in;
	for (unsigned i = 0; i < 2 * field_count; i++)
		cursor_varint(in);
	uint64_t count = cursor_varint(in);
	in->ended |= count > 0 && field_count == 0;
	for (; count > 0 && !in->ended; count--) {
		struct cursor fields = layout;
		struct field entry = {0, ""};
		for (unsigned i = 0; i < field_count; i++) {
			uint64_t meaning = cursor_varint(&fields);
			struct field field =
				read_field(reader, cursor_varint(&fields));
			if (meaning == DW_LNCT_path)
				entry.text = field.text;
			else if (meaning == DW_LNCT_directory_index)
				entry.number = field.number;
		}
		if (is_of_files)
			add_file(reader, entry.text, entry.number);
		else
			add_directory(reader, entry.text);
	}
}

static bool
read_header(struct reader *reader)
{
	struct cursor section = reader->source->programs;
	if (reader->source->offset >= section.left)
		return false;
	cursor_take(&section, reader->source->offset);
	uint64_t size = take_number(&section, 4);
	reader->offset_size = size == UINT32_MAX ? 8 : 4;
	if (size == UINT32_MAX)
		size = take_number(&section, 8);
	struct cursor *unit = &reader->program, *in = &reader->header;
	*unit = take_part(&section, size);
	reader->version = take_number(unit, 2);
	if (reader->version < 2 || reader->version > 5)
		return false;
	/* The sizes of an address and of a segment selector. */
	cursor_take(unit, reader->version >= 5 ? 2 : 0);
	*in = take_part(unit, take_number(unit, reader->offset_size));
	reader->instruction_size = cursor_byte(in);
	/* Operations in an instruction, for VLIW; and default_is_stmt. */
	cursor_take(in, reader->version >= 4 ? 2 : 1);
	reader->line_base = (int)(cursor_byte(in) ^ 0x80) - 0x80;
	reader->line_range = cursor_byte(in);
	reader->opcode_base = cursor_byte(in);
	if (reader->line_range == 0 || reader->opcode_base == 0)
		return false;
	reader->operand_counts = cursor_take(in, reader->opcode_base - 1);
	if (reader->version >= 5) {
		read_list(reader, false);
		read_list(reader, true);
	} else {
		read_old_lists(reader);
	}
	return !in->ended;
}

static void
add_row(struct reader *reader, const struct registers *state)
{
	struct line_table *table = reader->table;
	if (!state->is_live || state->address > UINT32_MAX)
		return;
	struct line_row *rows =
		budget_make_room(NULL, table->rows, sizeof(*rows),
				 table->row_count, &table->row_capacity);
	if (rows == NULL) {
		reader->is_out_of_memory = reader->program.ended = true;
		return;
	}
	table->rows = rows;
	struct line_row row = {state->address, state->line, state->file};
	/* Of the rows at one address, the last describes the instruction. */
	uint32_t count = table->row_count;
	if (count > 0 && rows[count - 1].address == row.address)
		count--;
	reader->is_unsorted |=
		count > 0 && rows[count - 1].address > row.address;
	if (count == 0 || rows[count - 1].line != row.line ||
	    rows[count - 1].file != row.file)
		rows[count++] = row;
	table->row_count = count;
}

static const struct registers initial_state = {.line = 1, .file = 1};

static void
run_extended(struct reader *reader, struct registers *state)
{
	struct cursor in =
		take_part(&reader->program, cursor_varint(&reader->program));
	unsigned opcode = cursor_byte(&in);
	if (opcode == DW_LNE_end_sequence) {
		state->line = 0;
		add_row(reader, state);
		*state = initial_state;
	} else if (opcode == DW_LNE_set_address) {
		state->address = take_number(&in, in.left);
		state->is_live =
			state->address != 0 && state->address <= UINT32_MAX;
	} else if (opcode == DW_LNE_define_file && reader->version < 5) {
		read_old_file(reader, &in);
	}
}

static void
run_standard(struct reader *reader, struct registers *state, unsigned opcode)
{
	struct cursor *in = &reader->program;
	uint64_t step = reader->instruction_size;
	switch (opcode) {
	case DW_LNS_copy:
		add_row(reader, state);
		break;
	case DW_LNS_advance_pc:
		state->address += step * cursor_varint(in);
		break;
	case DW_LNS_advance_line:
		state->line += take_signed(in);
		break;
	case DW_LNS_set_file:
		state->file = cursor_varint(in);
		break;
	case DW_LNS_const_add_pc:
		state->address += step * ((255 - reader->opcode_base) /
					  reader->line_range);
		break;
	case DW_LNS_fixed_advance_pc:
		state->address += take_number(in, 2);
		break;
	default:
		for (int i = 0; i < reader->operand_counts[opcode - 1]; i++)
			cursor_varint(in);
	}
}

/** Where one sequence ends and another begins, the end comes first. */
static int
row_compare(const void *left, const void *right)
{
	const struct line_row *a = left, *b = right;
	if (a->address != b->address)
		return a->address < b->address ? -1 : 1;
	return (a->line > b->line) - (a->line < b->line);
}

static bool
run_program(struct reader *reader)
{
	struct cursor *in = &reader->program;
	struct registers state = initial_state;
	while (in->left > 0 && !in->ended) {
		unsigned opcode = cursor_byte(in);
		if (opcode >= reader->opcode_base) {
			opcode -= reader->opcode_base;
			state.address += (uint64_t)reader->instruction_size *
					 (opcode / reader->line_range);
			state.line +=
				reader->line_base + opcode % reader->line_range;
			add_row(reader, &state);
		} else if (opcode == 0) {
			run_extended(reader, &state);
		} else {
			run_standard(reader, &state, opcode);
		}
	}
	return !in->ended;
}

static void
finish_rows(struct line_table *table, bool is_unsorted)
{
	if (table->row_count == 0)
		return;
	if (is_unsorted)
		sort(table->rows, table->row_count, sizeof(*table->rows),
		     row_compare);
	struct line_row *fitted =
		memory_resize(table->rows, table->row_count * sizeof(*fitted));
	if (fitted != NULL) {
		table->rows = fitted;
		table->row_capacity = table->row_count;
	}
}

bool
line_table_read(struct line_table *table, const struct line_source *source,
		bool with_rows)
{
	struct reader reader = {.table = table, .source = source};
	if (!read_header(&reader) || (with_rows && !run_program(&reader))) {
		table->damage = "invalid line table";
		table->row_count = 0;
	}
	finish_rows(table, reader.is_unsorted);
	bool ok = !reader.is_out_of_memory && !reader.directories.failed &&
		  !table->files.failed && !table->paths.failed;
	buffer_destroy(&reader.directories);
	return ok;
}

void
line_table_destroy(struct line_table *table)
{
	memory_free(table->rows);
	buffer_destroy(&table->files);
	buffer_destroy(&table->paths);
	*table = (struct line_table){0};
}

size_t
line_table_size(const struct line_table *table)
{
	return table->row_capacity * sizeof(*table->rows) +
	       table->files.capacity + table->paths.capacity;
}

const struct line_row *
line_table_row(const struct line_table *table, uint32_t address)
{
	uint32_t low = 0, high = table->row_count;
	while (low < high) {
		uint32_t middle = low + (high - low) / 2;
		if (table->rows[middle].address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low > 0 && table->rows[low - 1].line != 0 ? &table->rows[low - 1]
							 : NULL;
}

const char *
line_table_file(const struct line_table *table, uint64_t number)
{
	const uint32_t *starts = (const uint32_t *)table->files.data;
	return number < table->files.size / sizeof(*starts)
		       ? table->paths.data + starts[number]
		       : "";
}
