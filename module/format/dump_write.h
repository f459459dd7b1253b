/* Writes a stack dump with all the names that files can give. Any thread. */
#pragma once

#include "base/buffer.h"
#include "sampler/dump.h"

/** Needs THREAD_STACK_SIZE of stack. Out of memory marks `out` failed. */
void
dump_write(const struct dump *dump, bool as_json, struct buffer *out);
