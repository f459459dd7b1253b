/* A way to take samples. Any thread may call one; the caller serializes. */
#pragma once

#include "capture/recorder.h"
#include "sampler/target.h"

struct sampling {
	const struct target *target;
	struct recorder *recorder;
	int64_t interval_ns;
	/** Without it, a sample has only its facts. */
	bool wants_frames;
};

struct engine {
	/**
	 * Sets `shortfall` to why the interval cannot be kept, or leaves it.
	 */
	int (*start)(const struct sampling *sampling, struct error *shortfall,
		     struct error *error);
	/** After this nothing more is recorded. */
	void (*stop)(void);
	/**
	 * Fails if sampling cannot go on. Called on each pass of the collector.
	 */
	int (*check)(struct error *error);
};

/** Ours: a signal handler reads the VM's memory. */
extern const struct engine engine_async;

/**
 * LuaJIT's own, which looks at the stack from a hook some time after a tick.
 */
extern const struct engine engine_jit_profile;

/** Takes SIGPROF for good, unless another profiler has it. */
int
sigprof_claim(struct error *error);
