/* Writes a backtrace with all the names that files can give. Any thread. */
#pragma once

#include "base/buffer.h"
#include "sources/backtrace/backtrace.h"

/** Needs THREAD_STACK_SIZE of stack. Out of memory marks `out` failed. */
void
backtrace_write(const struct backtrace *backtrace, bool as_json,
		struct buffer *out);
