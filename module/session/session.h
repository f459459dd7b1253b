/*
 * The profiler's one state, and the steps that open and close its windows. Any
 * thread. Whoever holds the session's lock never waits for the worker.
 */
#pragma once

#include "base/memory.h"
#include "base/os/lock.h"
#include "base/os/worker.h"
#include "base/util.h"
#include "session/sampler/sources.h"
#include "session/start_options.h"
#include "session/store/store.h"
#include "session/vms.h"

struct session {
	/** Guards all but the store. It comes before the store's lock. */
	struct lock lock;
	/** That of the first VM. */
	struct sampler sampler;
	/** Held while the first VM's place changes hands, and to start the
	 * compiler's log there. It comes before the session's lock. */
	struct lock first_lock;
	/** Why the latest profile ended without `stop`, if its code is set. */
	struct error interruptions[KIND_COUNT];
	/** The options of the latest start of a kind that resumes, as JSON. */
	struct settings_text {
		char text[512];
	} settings[KIND_COUNT];
	/** The file for an engine that keeps its own samples, or NULL. */
	char *deferred_path;
	struct store store;
	/** Held for a dump of the parked tasks, before the session's lock. */
	struct lock task_dump_lock;
	/** Both are set up by collector_init(). */
	struct background collector;
	struct job upkeep;
	/** It grows while little comes, and starts anew with each window. */
	int64_t pass_delay_ns;
	/** Between two rounds of upkeep, which end when it is 0. */
	_Atomic int64_t upkeep_delay_ns;
};

extern struct session session;

/** Once, before anything else uses the session. */
void
collector_init(void);

/** Into one of all zeroes. NULL leaves that so. */
int
settings_text_write(const json_t *given, struct settings_text *settings,
		    struct error *error);

/** A copy, taken under the session's lock. */
struct target
session_target(void);

/** Takes the store's lock, and shows the store what the sources have. */
void
session_lock_store(void);

/** Ends a reader's hold on a window, which may be NULL. */
void
session_release(struct window *window);

void
session_after_fork(void);

/* The caller of the rest holds the session's lock. */

/** Opens a window and samples for it. On failure NULL, and no change. */
struct window *
session_open(const struct start_options *options, struct error *error);

/** Ends a running window, unless it fails with ETIMEDOUT. See stream_wait(). */
int
session_close(struct window *window, struct error *error);

/** Ends them all; with a cause for their reports, only those of time. */
void
session_close_all(const struct error *cause);

/** Samples for the running windows, after the VMs have changed. */
int
session_resample(struct error *error);

/** Ends what covers only the first VM, and goes on with the others. */
void
session_replace_first(void);

/** Ends all windows, and fails, if a source cannot go on. */
int
session_check_sources(struct error *error);
