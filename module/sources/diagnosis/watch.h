/*
 * Watches the process for a diagnosis. It samples through private windows, so
 * the user's own profiles neither notice nor change. Any thread; the work is
 * the worker's.
 */
#pragma once

#include "sources/diagnosis/diagnose.h"

struct watch;

/** Keeps its evidence under `id`, or with 0 the next. NULL on failure. */
struct watch *
watch_begin(const struct diagnosis_options *options, uint32_t id,
	    struct error *error);

/** Has it conclude from what it has seen so far. */
void
watch_hurry(struct watch *watch);

bool
watch_is_over(const struct watch *watch);

/** Once it is over: a new reference to the result, or NULL. */
json_t *
watch_result(const struct watch *watch, struct error *error);

/** At any time. One that is not over ends within a tenth of a second. */
void
watch_release(struct watch *watch);

void
watch_after_fork(void);
