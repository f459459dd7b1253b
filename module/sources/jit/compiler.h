/*
 * The compiler's report as the front ends see it. Any thread. The error codes
 * are those of session/profiler.h.
 */
#pragma once

#include "analysis/profile/jit_report.h"
#include "analysis/profile/profile.h"

/** `is_for_group` has workers that join later start it too. */
int
compiler_start(bool is_for_group, struct error *error);

/** The sites stay as they are now, until the next start. */
int
compiler_stop(struct error *error);

/** Stops, if it runs, for a VM that is being closed. */
void
compiler_detach(void);

/** Ranked by the history, or else the latest profile. NULL on failure. */
json_t *
compiler_ranked_report(struct error *error);

/** Ranked by the profile, which may be NULL. For memory_free(), or NULL. */
struct jit_report *
compiler_report(const struct profile *profile, bool is_borrowed,
		struct error *error);

/** See jit_recorder_borrow(). End it with jit_recorder_return(). */
int
compiler_borrow(struct error *error);

/** Gives a profile of this process its report, if that was being recorded. */
void
compiler_annotate(struct profile *profile);

/** Not on the VM's thread, which can call jit.on() itself. */
int
compiler_retry(const char *file, uint32_t line, struct error *error);
