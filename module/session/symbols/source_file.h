/* Reads the source files of loaded chunks. Any thread. */
#pragma once

#include "base/buffer.h"

/**
 * Appends the file behind a path as it was loaded, which may be relative to an
 * earlier working directory. `is_unchanged` says that it is older than the
 * process, and the only file that the path can mean. Returns false, and sets
 * errno, if it cannot be read.
 */
bool
source_file_read(const char *path, struct buffer *text, bool *is_unchanged);

/** The start of a line, counted from 1, or the end of the text. */
const char *
source_find_line(const char *text, uint32_t number);

/** For another subject: its $PWD, or "", and its start on CLOCK_REALTIME. */
void
source_file_set_origin(const char *directory, int64_t started_ns);
