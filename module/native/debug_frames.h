/* What DWARF says about one address. Runs under debug_info_run(). */
#pragma once

#include "native/debug_info.h"

enum { DEBUG_FRAMES_MAX = 64 };

struct debug_frame {
	/** Offsets into `text`, which starts with an empty string. */
	uint32_t name, file;
	uint32_t line, first_line;
};

struct debug_frames {
	uint32_t address;
	/** Outermost first. The caller supplies the first, named if it can. */
	struct debug_frame items[DEBUG_FRAMES_MAX];
	uint32_t count;
	struct buffer text;
};

/** A debug_task that fills in a `struct debug_frames`. */
bool
debug_frames_find(struct debug_info *info, void *context);
