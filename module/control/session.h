/*
 * The profiler's one state, and the steps that keep the engine in line with the
 * running windows. Any thread. For control/ only.
 *
 * Locks come in this order: the session's, the stream's, and the store's two.
 */
#pragma once

#include "base/worker.h"
#include "control/start_options.h"
#include "control/stream.h"
#include "sampler/engine.h"

struct session {
	/** Guards all but the store, the stream and the workers. */
	pthread_mutex_t lock;
	struct target target;
	/** ENGINE_COUNT while nothing samples. */
	enum profile_engine engine;
	/** Its recorder is NULL until the first start. */
	struct sampling sampling;
	/** Why the engine cannot keep its interval, if its code is set. */
	struct error shortfall;
	/** Why the latest profile ended without `stop`, if its code is set. */
	struct error interruptions[KIND_COUNT];
	/** The file for an engine that does not stream, or NULL. */
	char *deferred_path;
	struct store store;
	struct stream stream;
	struct worker collector, namer;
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

/** Opens a window, and sampling for it. NULL on failure, with nothing changed.
 */
struct window *
session_open(const struct start_options *options, struct error *error);

/** Ends a running window, unless it fails with ETIMEDOUT. */
int
session_close(struct window *window, struct error *error);

/** Ends them all. Their reports name the cause, unless it is NULL. */
void
session_close_all(const struct error *cause);

/** Ends all windows, and fails, if the engine cannot go on. */
int
session_check_engine(struct error *error);
