/* What DWARF says about one address. Runs under dwarf_info_run(). */
#pragma once

#include "session/symbols/dwarf_info.h"

enum { DWARF_FRAMES_MAX = 64 };

struct dwarf_frame {
	/** Offsets into `text`, which starts with an empty string. */
	uint32_t name, file;
	uint32_t line, first_line;
};

struct dwarf_frames {
	uint32_t address;
	/** Outermost first. The caller supplies the first, named if it can. */
	struct dwarf_frame items[DWARF_FRAMES_MAX];
	uint32_t count;
	struct buffer text;
	/** The errno value of what was lacking for a better answer, or 0. */
	int shortage;
};

/** A dwarf_task that fills in a `struct dwarf_frames`. */
bool
dwarf_frames_find(struct dwarf_info *info, void *context);
