/* Keeps libdw within bounds, and from exiting. Any ordinary thread. */
#include "session/symbols/dwarf_info.h"

#include <dwarf.h>
#include <errno.h>
#include <setjmp.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/os/arena.h"
#include "base/pages.h"
#include "base/util.h"
#include "session/symbols/allowance.h"
#include "session/symbols/libdw.h"

enum {
	/** libdw keeps about ten times what our indexes of it take. */
	RECENT_SIZE_MAX = 256 << 10,
	HEADROOM = 4 << 20,
};

static _Thread_local jmp_buf *escape;

__attribute__((noreturn)) static void
on_out_of_memory(void)
{
	longjmp(*escape, 1);
}

/**
 * libdw goes on after some failed allocations and crashes after others, so
 * give up after any failure, and well before the next.
 */
static void
require_memory(void)
{
	void *pages = arena_has_run_out() ? NULL : pages_map(HEADROOM);
	if (pages == NULL)
		on_out_of_memory();
	pages_unmap(pages, HEADROOM);
}

/**
 * libdw loads every section that it knows, and follows a link to a shared file
 * without checking its build. So it is shown only these.
 */
static bool
section_is_needed(const char *name)
{
	static const char *const needed[] = {
		".debug_info",   ".debug_abbrev",   ".debug_addr",
		".debug_line",   ".debug_line_str", ".debug_str",
		".debug_ranges", ".debug_rnglists", ".debug_str_offsets"};
	for (size_t i = 0; i < lengthof(needed); i++) {
		if (strcmp(name, needed[i]) == 0)
			return true;
	}
	return false;
}

size_t
dwarf_info_cost(const struct object_files *files)
{
	return elf_image_cost(object_files_dwarf(files), section_is_needed) +
	       elf_image_cost(&files->shared, section_is_needed);
}

static void
reader_restart(struct dwarf_reader *reader)
{
	libdw.dwarf_end(reader->dwarf);
	reader->dwarf = NULL;
	require_memory();
	if (reader->image.elf != NULL)
		reader->dwarf = libdw.dwarf_begin_elf(reader->image.elf,
						      DWARF_C_READ, NULL);
	if (reader->dwarf != NULL)
		libdw.dwarf_new_oom_handler(reader->dwarf, on_out_of_memory);
}

/** Frees what libdw has parsed. The sections stay loaded. */
static void
dwarf_info_restart(struct dwarf_info *info)
{
	reader_restart(&info->shared);
	reader_restart(&info->own);
	if (info->own.dwarf == NULL)
		damage_note(&info->damage);
	else if (info->shared.dwarf != NULL)
		libdw.dwarf_setalt(info->own.dwarf, info->shared.dwarf);
	info->recent_size = 0;
	info->thread = gettid();
}

static bool
dwarf_info_add_unit(struct dwarf_info *info, Dwarf_Die *die)
{
	struct dwarf_unit *units =
		budget_make_room(NULL, info->units, sizeof(*units),
				 info->unit_count, &info->unit_capacity);
	if (units == NULL)
		return false;
	info->units = units;
	units[info->unit_count] =
		(struct dwarf_unit){.offset = libdw.dwarf_dieoffset(die)};
	return die_add_ranges(die, &info->code, info->unit_count++,
			      &info->damage);
}

/** Asks each unit for its ranges, since .debug_aranges may lack any of them. */
static bool
dwarf_info_list_units(struct dwarf_info *info)
{
	Dwarf_Off offset = 0, next;
	size_t header_size;
	int status;
	while ((status = libdw.dwarf_nextcu(info->own.dwarf, offset, &next,
					    &header_size, NULL, NULL, NULL)) ==
		       0 &&
	       next <= UINT32_MAX) {
		Dwarf_Die die;
		bool is_found =
			libdw.dwarf_offdie(info->own.dwarf,
					   offset + header_size, &die) != NULL;
		if (arena_has_run_out())
			return false;
		int tag = is_found ? libdw.dwarf_tag(&die) : DW_TAG_invalid;
		if (tag == DW_TAG_compile_unit || tag == DW_TAG_skeleton_unit) {
			if (!dwarf_info_add_unit(info, &die))
				return false;
		} else if (tag != DW_TAG_partial_unit &&
			   tag != DW_TAG_type_unit) {
			damage_note(&info->damage);
		}
		offset = next;
	}
	if (status < 0 || offset == 0)
		damage_note(&info->damage);
	ranges_sort(&info->code);
	return true;
}

static bool
dwarf_info_prepare(struct dwarf_info *info, const struct object_files *files)
{
	if (info->is_listed) {
		/* libdw cannot undo a failure to add a second thread. */
		if (info->thread != gettid())
			dwarf_info_restart(info);
		return true;
	}
	require_memory();
	if (!elf_image_load(&info->own.image, object_files_dwarf(files),
			    section_is_needed) ||
	    !elf_image_load(&info->shared.image, &files->shared,
			    section_is_needed))
		return false;
	dwarf_info_restart(info);
	if (info->own.dwarf != NULL && !dwarf_info_list_units(info))
		return false;
	dwarf_info_restart(info);
	info->is_listed = true;
	return true;
}

static bool
dwarf_info_try(struct dwarf_info *info, const struct object_files *files,
	       dwarf_task *task, void *context)
{
	errno = 0;
	if (setjmp(*escape) != 0)
		return false;
	return dwarf_info_prepare(info, files) &&
	       (info->own.dwarf == NULL || task(info, context)) &&
	       !arena_has_run_out();
}

bool
dwarf_info_run(struct dwarf_info *info, const struct object_files *files,
	       dwarf_task *task, void *context)
{
	jmp_buf here, *outer = escape;
	escape = &here;
	int outer_errno = errno;
	bool ok = dwarf_info_try(info, files, task, context);
	escape = outer;
	if (!ok)
		dwarf_info_close(info);
	errno = outer_errno;
	return ok;
}

void
dwarf_info_drop_indexes(struct dwarf_info *info)
{
	for (uint32_t i = 0; i < info->unit_count; i++)
		dwarf_unit_clear(&info->units[i]);
	info->index_size = 0;
}

bool
dwarf_info_enter(struct dwarf_info *info, struct dwarf_unit *unit,
		 Dwarf_Die *die)
{
	if (info->recent_size > RECENT_SIZE_MAX)
		dwarf_info_restart(info);
	/* It was read once, so only memory can be lacking. */
	if (libdw.dwarf_offdie(info->own.dwarf, unit->offset, die) == NULL)
		return false;
	if (unit->is_indexed)
		return true;
	if (info->index_size > symbols_index_limit())
		dwarf_info_drop_indexes(info);
	require_memory();
	if (!dwarf_unit_index(unit, die))
		return false;
	info->index_size += dwarf_unit_size(unit);
	info->recent_size += dwarf_unit_size(unit);
	return true;
}

void
dwarf_info_trim(struct dwarf_info *info)
{
	/* Starting libdw anew may fail, so that is left to the next task. */
	if (info->index_size > 0)
		info->recent_size = RECENT_SIZE_MAX + 1;
	dwarf_info_drop_indexes(info);
}

void
dwarf_info_close(struct dwarf_info *info)
{
	dwarf_info_drop_indexes(info);
	memory_free(info->units);
	ranges_destroy(&info->code);
	libdw.dwarf_end(info->own.dwarf);
	libdw.dwarf_end(info->shared.dwarf);
	elf_image_destroy(&info->own.image);
	elf_image_destroy(&info->shared.image);
	*info = (struct dwarf_info){0};
}
