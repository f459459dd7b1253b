/*
 * The sysprof engine: Tarantool's own misc.sysprof, which keeps its samples in
 * a file and its counters in the VM. Any thread; the caller serializes.
 */
#pragma once

#include "base/error.h"
#include "profile/profile.h"
#include "sampler/target.h"

int
host_sysprof_start(const struct target *target, const struct report *settings,
		   struct error *error);

/** Gives the counters, which the host tells only now, and the file if any. */
int
host_sysprof_stop(const struct target *target, struct report *report,
		  struct buffer *file, struct error *error);

/** Adds the file's samples to a profile that has its report already. */
int
host_sysprof_read(const struct buffer *file, struct profile *profile,
		  struct error *error);
