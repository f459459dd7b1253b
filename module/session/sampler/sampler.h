/*
 * All that samples one thread, and what its sources have in common. Any thread;
 * the owner serializes. A sampler is never freed, since handlers refer to it.
 */
#pragma once

#include "analysis/profile/profile.h"
#include "base/os/thread.h"
#include "reading/capture/sigprof.h"
#include "session/interfaces/kinds.h"
#include "session/sampler/cpu_timers.h"
#include "session/sampler/thread_status.h"

/** What is asked of a source. */
struct sampling {
	/** Nanoseconds, or bytes from the heap. With 0 the source is off. */
	int64_t interval;
	enum profile_mode mode;
	enum profile_engine engine;
};

struct waits {
	struct background watcher;
	/** The watcher ends at 0, and not at a gate that may open again. */
	_Atomic int64_t interval_ns;
	/** Guards the rest. */
	struct gate gate;
	struct thread_status status;
	/** Wall time less CPU time less delay, up to which it is settled. */
	int64_t charged_ns, delay_ns;
	/** Looks in a row that have left much of it unexplained, and the CPU
	 * clock at the last. */
	int64_t vain_look_count, vain_cpu_ns;
	/** The recorder's sample holds while the CPU clock reads this. */
	int64_t seen_cpu_ns;
	struct sample_facts facts;
	uint64_t random;
};

/** All zeroes is idle. */
struct sampler {
	struct target target;
	/** Of a further VM, the sampler whose run it takes part in. */
	const struct sampler *first;
	/** The label `thread`. It changes only while no recorder reads it. */
	char thread_name[THREAD_NAME_MAX];
	bool labels_thread;
	struct sampling running[SOURCE_COUNT];
	/** Set by `start`, for a source that has one. */
	struct gate *gates[SOURCE_COUNT];
	/** It should be off, but someone is still inside its gate. */
	bool is_stopping[SOURCE_COUNT];
	/** Each is NULL until first needed. */
	struct recorder *_Atomic recorders[SOURCE_COUNT];
	struct walker *walkers[SOURCE_COUNT];
	/** Keeps the functions of one run apart from a reloaded file's. */
	uint64_t run_count;
	/** Why the engine cannot keep its interval, if its code is set. */
	struct error shortfall;
	/** For the reports of time, or NULL. */
	const char *warning;
	struct cpu_capture cpu;
	struct cpu_timers timers;
	/** Of the host's engines: their handler, and their file. */
	struct sigaction host_action;
	int host_fd;
	struct waits waits;
};

/** One kind of samples. All but `start` may be NULL. */
struct source {
	/** Its recorder and its walker are ready. */
	int (*start)(struct sampler *sampler, const struct sampling *sampling,
		     struct error *error);
	/** Frees what it has used. Its gate is closed, with nobody inside. */
	void (*stop)(struct sampler *sampler);
	/** On each pass of the collector. Fails if it cannot go on. */
	int (*check)(struct sampler *sampler, struct error *error);
	/** Undoes in a forked child what it has done to the VM. */
	void (*after_fork)(struct sampler *sampler);
	/** Takes it out of the host's way, however long `stop` must wait. */
	void (*detach)(struct sampler *sampler);
	/**
	 * In place of `stop` and `start`, behind the closed gate. It goes on as
	 * before if this fails.
	 */
	int (*change)(struct sampler *sampler, const struct sampling *sampling,
		      struct error *error);
};

/** One way to be the source of CPU time. */
struct engine {
	struct source source;
	/** A warning for its reports, or NULL. */
	const char *caveat;
	/**
	 * For an engine that keeps its own samples, and so serves one profile.
	 * Comes before `stop`. After ETIMEDOUT it is still sampling.
	 */
	int (*finish)(struct sampler *sampler, struct report *counters,
		      struct buffer *file, struct error *error);
	/** Adds the samples of that file to a profile that has its report. */
	int (*read)(const struct buffer *file, struct profile *profile,
		    struct error *error);
	/** Unless that depends on the run. */
	enum profile_timer timer;
};

extern const struct engine engine_async, engine_jit_profile, engine_sysprof;
extern const struct source source_waits, source_parked;
