/*
 * Samples the VM's thread while it is blocked, for the wall clock. A thread of
 * ours looks at it through /proc, so that no signal cuts its system call short.
 * Any thread may call these; the caller serializes.
 */
#pragma once

#include "sampler/engine.h"

/** The time in which it waits for a CPU goes to the samples of `running`. */
int
waits_start(const struct sampling *sampling, struct channel *running,
	    struct error *error);

/** After this nothing more is recorded. Harmless if not started. */
void
waits_stop(void);
