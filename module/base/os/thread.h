/* Threads of our own, which must never take one of the host's signals. */
#pragma once

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/** Enough for libdw's recursion through the largest units. */
enum { THREAD_STACK_SIZE = 2 << 20 };

void
thread_block_signals(sigset_t *saved);

/** Starts a detached thread, with every signal blocked, in the C locale. */
int
thread_start(const char *name, void *(*run)(void *), void *argument,
	     struct error *error);

void
thread_sleep(int64_t ns);

/** The CPU time of all that have been started, ended or not. It never falls. */
int64_t
threads_cpu_ns(void);

void
threads_after_fork(void);

enum { BACKGROUND_DONE = -1 };

/**
 * A thread that exists only while it has work, so that an idle profiler costs
 * nothing and nobody ever waits to join it. Set the first three fields. The
 * caller serializes.
 */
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
