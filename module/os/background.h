/*
 * A thread that exists only while it has work, so that an idle profiler costs
 * nothing and nobody ever waits to join it. Any thread.
 */
#pragma once

#include <stdbool.h>

#include "os/thread.h"

enum { BACKGROUND_DONE = -1 };

struct background {
	const char *name;
	/** Returns the nanoseconds until the next step, or BACKGROUND_DONE. */
	int64_t (*step)(void);
	pthread_mutex_t lock;
	pthread_cond_t woken;
	bool is_alive, is_wanted;
};

/** Also in a forked child, where the thread is gone. */
void
background_init(struct background *worker, const char *name,
		int64_t (*step)(void));

/** Asks for a step soon, and starts the thread if there is none. */
int
background_wake(struct background *worker, struct error *error);
