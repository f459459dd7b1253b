/* Why the compiler gives up, and what to do about it. Any thread. */
#pragma once

#include "sources/jit/sites.h"

/** LuaJIT 2.1's codes that we act on, and then reasons of our own. */
enum reason {
	REASON_INTERRUPTED = 0,
	REASON_TOO_LONG = 2,
	REASON_SNAPSHOTS = 4,
	REASON_BLACKLISTED = 5,
	REASON_RETRY = 6,
	REASON_BYTECODE = 7,
	REASON_LEFT_LOOP = 8,
	REASON_INNER_LOOP = 9,
	REASON_OFF = 12,
	REASON_DOWN_RECURSION = 14,
	REASON_BUILTIN_VARIANT = 15,
	REASON_C_CONVERSION = 22,
	REASON_C_CALL = 23,
	REASON_UNSTABLE_TYPE = 26,
	REASON_NO_MCODE = 27,
	REASON_VM_COUNT = 35,
	/** A code of a later LuaJIT, which is the detail. */
	REASON_FOREIGN = REASON_VM_COUNT,
	REASON_UNKNOWN,
	REASON_STITCH,
	REASON_NO_SIDE_TRACE,
	REASON_RETURN_TO_OFF,
	/** One for each enum flush_cause. */
	REASON_FLUSH,
};

enum flush_cause {
	FLUSH_AT_MAXTRACE,
	FLUSH_AT_MAXMCODE,
	FLUSH_WITHOUT_MEMORY,
	FLUSH_BY_CALL,
	FLUSH_CAUSE_COUNT
};

/** Healthy programs have these too, or they only echo another failure. */
bool
reason_is_minor(unsigned reason);

/** Sets the reason and the advice of a site that has its places. */
void
reason_explain(const struct cause *cause, struct jit_site *site);

/** What to change, as a sentence. */
const char *
flush_advice(enum flush_cause cause);
