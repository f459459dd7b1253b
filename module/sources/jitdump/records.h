/* The bytes of perf's jitdump file, version 1. The VM's thread. */
#pragma once

#include "reading/vm/layout.h"
#include "session/symbols/lua_names.h"

/** What is put together for one trace. All zeroes is empty. */
struct trace_records {
	/** Its source lines, then its code. */
	struct buffer dump;
	/** Its line of the map. */
	struct buffer map;
};

void
jitdump_put_header(struct buffer *out);

/** `index` is unique in the process. Adds nothing if there is no such trace. */
void
jitdump_put_trace(struct trace_records *out, const struct vm *vm,
		  uint32_t number, uint64_t index,
		  struct source_cache *sources);
