/* The lines of a stack dump. Signal-safe: this is what a crash can rely on. */
#pragma once

#include "profile/lua_names.h"
#include "sampler/dump.h"

enum { DUMP_LINE_MAX = 2048 };

struct dump_line {
	enum frame_kind kind;
	/** Of a native frame. */
	uintptr_t address;
	const char *name, *file;
	uint32_t line;
	/** What the texts may point into. */
	struct lua_label label;
};

/** Describes a frame without reading any file. `name` is a Lua function's. */
void
dump_line_init(struct dump_line *line, const struct dump *dump,
	       const struct dump_frame *frame, const char *name);

/** Returns the length of the text, which ends with a newline. */
size_t
dump_line_format(const struct dump_line *line, unsigned number,
		 char text[DUMP_LINE_MAX]);
