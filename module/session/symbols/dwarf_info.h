/*
 * The DWARF of one object, read on demand and in bounded memory. Needs a stack
 * of THREAD_STACK_SIZE. The owner does the locking.
 */
#pragma once

#include <sys/types.h>

#include "session/symbols/dwarf_unit.h"
#include "session/symbols/elf_image.h"
#include "session/symbols/object_files.h"

/** All zeroes is closed. */
struct dwarf_info {
	/** The object's own, and that of the file shared through dwz. */
	struct dwarf_reader {
		struct elf_image image;
		Dwarf *dwarf;
	} own, shared;
	/** Values are indexes of `units`. */
	struct ranges code;
	struct dwarf_unit *units;
	uint32_t unit_count, unit_capacity;
	/** Why the list of units is incomplete, or NULL. */
	const char *damage;
	bool is_listed;
	/** Of all the indexes, and of those made since libdw began afresh. */
	size_t index_size, recent_size;
	pid_t thread;
};

/** The memory that opening would take, without reading the sections. */
size_t
dwarf_info_cost(const struct object_files *files);

/** Returns false when out of memory. */
typedef bool
dwarf_task(struct dwarf_info *info, void *context);

/**
 * Opens `info` if need be and runs the task, unless the DWARF is unreadable.
 * Should libdw run out of memory, the task is abandoned in mid-call: whatever
 * it allocates must be reachable from `context`. Returns false, with `info`
 * closed, when out of memory. Between units, a task may let other work run,
 * even this function on another `info`, if it preserves errno.
 */
bool
dwarf_info_run(struct dwarf_info *info, const struct object_files *files,
	       dwarf_task *task, void *context);

/**
 * For a task: indexes the unit if need be, and gives its DIE. Earlier DIEs,
 * strings and indexes become invalid. Returns false when out of memory.
 */
bool
dwarf_info_enter(struct dwarf_info *info, struct dwarf_unit *unit,
		 Dwarf_Die *die);

/** They are made again on demand. */
void
dwarf_info_drop_indexes(struct dwarf_info *info);

/** Frees what can be made anew from the sections. */
void
dwarf_info_trim(struct dwarf_info *info);

void
dwarf_info_close(struct dwarf_info *info);
