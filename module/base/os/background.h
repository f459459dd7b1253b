/*
 * A thread that exists only while it has work, so that an idle profiler costs
 * nothing and nobody ever waits to join it. Any thread; the caller serializes.
 */
#pragma once

#include "base/os/thread.h"

enum { BACKGROUND_DONE = -1 };

/** Set the first three fields. */
struct background {
	const char *name;
	/** Returns the nanoseconds until the next step, or BACKGROUND_DONE. */
	int64_t (*step)(void *argument);
	void *argument;
	/** 0 while there is no thread. */
	_Atomic uint32_t state;
};

/** Asks for a step soon, and starts the thread if there is none. */
int
background_wake(struct background *background, struct error *error);
