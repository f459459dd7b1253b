/*
 * The profiler as the front ends see it. Any thread. With the async engine no
 * call waits for the VM.
 *
 * Error codes: EINVAL for bad input, EALREADY for a manual profile that runs
 * already, ESRCH for one that does not, EBUSY for a conflict with another
 * engine, profiler or VM, ENOENT for no such profile. Any other is a lack of
 * something: memory, disk, an engine, or a VM that answers in time.
 */
#pragma once

#include "control/start_options.h"
#include "format/format.h"

/** Wherever an id is taken, this is the latest profile that is not a scrape. */
enum { PROFILE_LATEST = 0 };

/** Scrapes may overlap each other and the one manual profile. */
int
profiler_start(const struct start_options *options, struct report *report,
	       struct error *error);

int
profiler_stop(uint32_t id, struct report *report, struct error *error);

/** Before the first profile, the latest one is an idle report with id 0. */
int
profiler_report(uint32_t id, struct report *report, struct error *error);

/** The reports of the profiles still kept, oldest first; NULL for no memory. */
json_t *
profiler_list(void);

/** Fills a new profile, also of a running one. Destroy it in either case. */
int
profiler_snapshot(uint32_t id, struct profile *profile, struct error *error);

/** Appends the profile as a file, and tells which profile it was. */
int
profiler_export(uint32_t id, const struct format *format, struct buffer *out,
		struct report *report, struct error *error);

/** What the VM's thread is doing now, as text or as a JSON document. */
int
profiler_stack(bool as_json, struct buffer *out, struct error *error);
