/* The lines of a backtrace. Signal-safe: this is what a crash can rely on. */
#pragma once

#include "reading/vm/chunk_name.h"
#include "sources/backtrace/backtrace.h"

enum { BACKTRACE_LINE_MAX = 2048 };

struct backtrace_line {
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
backtrace_line_init(struct backtrace_line *line,
		    const struct backtrace *backtrace,
		    const struct backtrace_frame *frame, const char *name);

/** Returns the length of the text, which ends with a newline. */
size_t
backtrace_line_format(const struct backtrace_line *line, unsigned number,
		      char text[BACKTRACE_LINE_MAX]);
