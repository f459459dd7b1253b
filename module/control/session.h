/*
 * The profiler's one state, and the steps that open and close its windows. Any
 * thread. For control/ only.
 *
 * Locks come in this order: the session's, the stream's, and the store's two.
 */
#pragma once

#include "control/start_options.h"
#include "control/stream.h"
#include "os/background.h"
#include "sampler/engine.h"

struct session {
	/** Guards all but the store, the stream and the workers. */
	pthread_mutex_t lock;
	struct target target;
	/** ENGINE_COUNT while no time is sampled. */
	enum profile_engine engine;
	struct sampling sampling;
	/** INT64_MAX while no window is on the wall clock. */
	int64_t wait_interval_ns;
	bool samples_heap;
	/**
	 * Each is NULL until first needed. Written under the store's lock too.
	 */
	struct recorder *recorders[SOURCE_COUNT];
	/** Keeps the functions of one run apart from a reloaded file's. */
	uint64_t run_count;
	/** Why the engine cannot keep its interval, if its code is set. */
	struct error shortfall;
	/** Why the latest profile ended without `stop`, if its code is set. */
	struct error interruptions[KIND_COUNT];
	/** The file for an engine that does not stream, or NULL. */
	char *deferred_path;
	struct store store;
	struct stream stream;
	/** It grows while little comes, and starts anew with each window. */
	int64_t pass_delay_ns;
	struct background collector, namer;
};

extern struct session session;

void
session_init(void);

/** Brings the windows up to date. Takes the store's lock, and keeps it. */
void
session_collect_and_lock(void);

/** Ends a reader's hold on a window, which may be NULL. */
void
session_release(struct window *window);

/* The caller of these holds the session's lock. */

static inline bool
session_is_sampling(void)
{
	return session.engine != ENGINE_COUNT || session.samples_heap;
}

/**
 * Opens a window, and sampling for it. NULL on failure, with nothing changed.
 */
struct window *
session_open(const struct start_options *options, struct error *error);

/** Ends a running window, unless it fails with ETIMEDOUT. */
int
session_close(struct window *window, struct error *error);

/**
 * Ends them all; with a cause, which their reports name, all but the heap's.
 */
void
session_close_all(const struct error *cause);

/** Ends all windows, and fails, if the engine cannot go on. */
int
session_check_engine(struct error *error);
