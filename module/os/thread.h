/* Threads of our own, which must never take one of the host's signals. */
#pragma once

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/** Enough for libdw's recursion through the largest units. */
enum { THREAD_STACK_SIZE = 2 << 20 };

/** Threads inherit the mask, so wrap whatever starts one in this pair. */
void
thread_block_signals(sigset_t *saved);

void
thread_restore_signals(const sigset_t *saved);

/** Starts a detached thread. */
int
thread_start(const char *name, void *(*run)(void *), void *argument,
	     struct error *error);

/**
 * Runs what needs more stack than a fiber has, and waits. False if it cannot.
 */
bool
thread_call(void *(*run)(void *), void *argument);

/** Prepares a condition for thread_wait_until(). */
void
thread_condition_init(pthread_cond_t *condition);

/** Waits for a signal or for a deadline on CLOCK_MONOTONIC. */
void
thread_wait_until(pthread_cond_t *condition, pthread_mutex_t *lock,
		  int64_t deadline);

void
thread_sleep(int64_t ns);
