/* Finds the lines and inlined calls at an address. Under dwarf_info_run(). */
#include "session/symbols/dwarf_frames.h"

#include <dwarf.h>
#include <string.h>

#include "base/text.h"
#include "session/symbols/demangle.h"

#include "session/symbols/libdw.h"

/** Zero if the DIE has no such attribute of its own. */
static Dwarf_Word
die_number(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number = 0;
	libdw.dwarf_formudata(libdw.dwarf_attr(die, name, &attribute), &number);
	return number;
}

/** The declaration is what stands inside the namespaces and classes. */
static Dwarf_Die
die_declaration(Dwarf_Die die)
{
	for (int i = 0; i < DIE_DEPTH_MAX; i++) {
		Dwarf_Attribute link;
		Dwarf_Die target;
		if ((libdw.dwarf_attr(&die, DW_AT_abstract_origin, &link) ==
			     NULL &&
		     libdw.dwarf_attr(&die, DW_AT_specification, &link) ==
			     NULL) ||
		    libdw.dwarf_formref_die(&link, &target) == NULL)
			break;
		die = target;
	}
	return die;
}

/** Moves `scope` to its child that is, or holds, the DIE at `offset`. */
static bool
scope_descend(Dwarf_Die *scope, Dwarf_Off offset)
{
	Dwarf_Die next;
	if (libdw.dwarf_child(scope, &next) != 0)
		return false;
	do
		*scope = next;
	while (libdw.dwarf_siblingof(scope, &next) == 0 &&
	       libdw.dwarf_dieoffset(&next) <= offset);
	return libdw.dwarf_dieoffset(scope) <= offset;
}

static void
append_qualifiers(struct buffer *out, Dwarf_Die *function)
{
	Dwarf_Die declaration = die_declaration(*function), scope;
	Dwarf_Off offset = libdw.dwarf_dieoffset(&declaration);
	if (libdw.dwarf_diecu(&declaration, &scope, NULL, NULL) == NULL)
		return;
	int language = libdw.dwarf_srclang(&scope);
	if (language == DW_LANG_C89 || language == DW_LANG_C99 ||
	    language == DW_LANG_C11)
		return;
	for (int i = 0; i < DIE_DEPTH_MAX && scope_descend(&scope, offset) &&
			libdw.dwarf_dieoffset(&scope) != offset;
	     i++) {
		const char *name = libdw.dwarf_diename(&scope);
		int tag = libdw.dwarf_tag(&scope);
		if (name == NULL)
			name = tag == DW_TAG_namespace ? "(anonymous namespace)"
						       : "{unnamed type}";
		if (tag != DW_TAG_lexical_block)
			buffer_printf(out, "%s::", name);
	}
}

static uint32_t
frames_add_name(struct dwarf_frames *frames, Dwarf_Die *function)
{
	const char *linked = die_text(function, DW_AT_linkage_name);
	if (linked == NULL)
		linked = die_text(function, DW_AT_MIPS_linkage_name);
	const char *name = libdw.dwarf_diename(function);
	uint32_t start = frames->text.size;
	if (linked != NULL && text_starts_with(linked, "_Z")) {
		demangle_append(&frames->text, linked, &frames->shortage);
	} else if (name != NULL && name[0] != '\0') {
		append_qualifiers(&frames->text, function);
		buffer_puts(&frames->text, name);
	} else {
		return 0;
	}
	buffer_putc(&frames->text, '\0');
	return start;
}

/** Appends the file that defines the function, if that is known. */
static void
append_home(struct buffer *out, const struct dwarf_unit *unit,
	    Dwarf_Die *function)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;
	Dwarf_Die other;
	if (libdw.dwarf_formudata(libdw.dwarf_attr_integrate(function,
							     DW_AT_decl_file,
							     &attribute),
				  &number) != 0 ||
	    libdw.dwarf_cu_die(attribute.cu, &other, NULL, NULL, NULL, NULL,
			       NULL, NULL) == NULL)
		return;
	if (attribute.cu == function->cu) {
		buffer_puts(out, line_table_file(&unit->lines, number));
		return;
	}
	struct line_table files = {0};
	if (die_read_lines(&other, &files, false))
		buffer_puts(out, line_table_file(&files, number));
	else
		out->failed = true;
	line_table_destroy(&files);
}

/**
 * Completes the last frame, which is at `line` of `file`. A function has one
 * file in a profile, so a line of any other file is left out. `function` may
 * be NULL.
 */
static void
frames_place(struct dwarf_frames *frames, const struct dwarf_unit *unit,
	     Dwarf_Die *function, const char *file, uint32_t line)
{
	struct dwarf_frame *frame = &frames->items[frames->count - 1];
	struct buffer *text = &frames->text;
	frame->file = text->size;
	if (function != NULL)
		append_home(text, unit, function);
	int first_line = 0;
	if (text->size == frame->file)
		buffer_puts(text, file);
	else
		libdw.dwarf_decl_line(function, &first_line);
	frame->first_line = first_line;
	/* Units spell the path of one file in different ways. */
	if (!text->failed &&
	    strcmp(text_basename(buffer_text(text) + frame->file),
		   text_basename(file)) == 0)
		frame->line = line;
	buffer_putc(text, '\0');
}

static bool
find_inlined_call(Dwarf_Die *scope, uint32_t address, int depth,
		  Dwarf_Die *call)
{
	Dwarf_Die die;
	for (int status = libdw.dwarf_child(scope, &die); status == 0;
	     status = libdw.dwarf_siblingof(&die, &die)) {
		int tag = libdw.dwarf_tag(&die);
		if (tag == DW_TAG_inlined_subroutine &&
		    libdw.dwarf_haspc(&die, address) > 0) {
			*call = die;
			return true;
		}
		/* A block's own ranges may be missing, or omit its calls. */
		if (tag == DW_TAG_lexical_block && depth < DIE_DEPTH_MAX &&
		    find_inlined_call(&die, address, depth + 1, call))
			return true;
	}
	return false;
}

/** Returns false if it stopped short, at the line of a call. */
static bool
frames_add_inlined(struct dwarf_frames *frames, const struct dwarf_unit *unit,
		   Dwarf_Die *function)
{
	Dwarf_Die call;
	while (find_inlined_call(function, frames->address, 0, &call)) {
		frames_place(
			frames, unit, function,
			line_table_file(&unit->lines,
					die_number(&call, DW_AT_call_file)),
			die_number(&call, DW_AT_call_line));
		uint32_t name = frames_add_name(frames, &call);
		if (name == 0 || frames->count == DWARF_FRAMES_MAX)
			return false;
		frames->items[frames->count++] =
			(struct dwarf_frame){.name = name};
		*function = call;
	}
	return true;
}

bool
dwarf_frames_find(struct dwarf_info *info, void *context)
{
	struct dwarf_frames *frames = context;
	const struct range *range = ranges_find(&info->code, frames->address);
	if (range == NULL)
		return true;
	struct dwarf_unit *unit = &info->units[range->value];
	Dwarf_Die die, *function = NULL;
	if (!dwarf_info_enter(info, unit, &die))
		return false;
	range = ranges_find(&unit->functions, frames->address);
	if (range != NULL)
		function =
			libdw.dwarf_offdie(info->own.dwarf, range->value, &die);
	if (function != NULL) {
		if (frames->items[0].name == 0)
			frames->items[0].name =
				frames_add_name(frames, function);
		if (!frames_add_inlined(frames, unit, function))
			return true;
	}
	const struct line_row *row =
		line_table_row(&unit->lines, frames->address);
	frames_place(frames, unit, function,
		     row != NULL ? line_table_file(&unit->lines, row->file)
				 : "",
		     row != NULL ? row->line : 0);
	return true;
}
