/*
 * Samples the VM's thread while it is blocked, for the wall clock. A thread of
 * ours looks at it through /proc, so that no signal cuts its system call short.
 * Any thread may call these; the caller serializes.
 */
#pragma once

#include "sampler/engine.h"

/** The VM must be one that we can read. */
int
waits_start(const struct sampling *sampling, struct error *error);

/** After this nothing more is recorded. Harmless if not started. */
void
waits_stop(void);
