/* What the compiler has given up on, and its cost. A value; any thread. */
#pragma once

#include "analysis/profile/profile.h"
#include "base/error.h"

/** Of two reports of one site, the earlier state stays. */
enum jit_state {
	JIT_OFF,
	JIT_BLACKLISTED,
	JIT_ABORTING,
	JIT_STITCHED,
	JIT_STATE_COUNT
};

enum {
	JIT_SITES_MAX = 100,
	JIT_WARNINGS_MAX = 12,
	JIT_FILE_MAX = 512,
	/** No report of ours is longer as JSON. */
	JIT_JSON_MAX = 1 << 20
};

#define JIT_WARNING_OFF                                                        \
	"the JIT compiler is off, so nothing more is compiled. Call jit.on()."

struct jit_site {
	char function[80], reason[128], advice[384];
	/** Where the trace starts, and where it fails; that file may be "". */
	char file[JIT_FILE_MAX], at_file[JIT_FILE_MAX];
	uint32_t line, at_line;
	enum jit_state state;
	uint64_t aborts;
	/** Its part of the report's CPU time. */
	double seconds;
};

/** Large: take it from memory_new(). */
struct jit_report {
	/** The compiler is on; its events are being recorded. */
	bool enabled, running;
	uint64_t traces, flushes;
	/** Of all the samples by which the sites are ranked, or 0. */
	double cpu_seconds;
	int warning_count, site_count;
	char warnings[JIT_WARNINGS_MAX][WARNING_SIZE_MAX];
	/** The costliest first. */
	struct jit_site sites[JIT_SITES_MAX];
};

/** Adds to the same site if that is there. A full list loses its cheapest. */
void
jit_report_add_site(struct jit_report *report, const struct jit_site *site);

/** `*report` may be NULL, and is then made. False if memory ran out. */
bool
jit_report_merge(struct jit_report **report, const struct jit_report *other);

/** NULL when out of memory. */
json_t *
jit_report_to_json(const struct jit_report *report);

/** For memory_free(), or NULL. */
struct jit_report *
jit_report_from_json(const json_t *json, struct error *error);

/** The same from any bytes. */
struct jit_report *
jit_report_parse(const char *text, size_t size, struct error *error);

/** From a file. The samples are of use without it, so damage is a warning. */
void
profile_take_jit_report(struct profile *profile, const void *text, size_t size);
