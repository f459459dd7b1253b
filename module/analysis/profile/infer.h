/*
 * Recovers what pprof and folded files do not say outright: the kind of a
 * function, and the state of the VM. Any thread.
 */
#pragma once

#include "analysis/profile/profile.h"

/** For a file that tells no interval: sysprof's default, and ours. */
#define ASSUMED_INTERVAL_NS INT64_C(10000000)

/** Of all the counts in a file. */
#define TOTAL_MAX (UINT64_C(1) << 60)

/** Makes the counts another tool's values. Both texts must be clean. */
void
infer_foreign_type(struct report *report, const char *type, const char *unit);

/** Like profile_add_function(), for a name as shown. Both strings are ids. */
uint32_t
infer_function(struct profile *profile, uint32_t name, uint32_t file,
	       uint32_t first_line);

/**
 * Adds a sample and counts it in the report. With a state of VM_STATE_COUNT,
 * the stack's frames tell it.
 */
void
infer_sample(struct profile *profile, struct profile_sample sample);

/** Likewise for memory, which counts as the samples that it would take. */
void
infer_memory(struct profile *profile, struct profile_sample sample,
	     struct profile_memory memory);
