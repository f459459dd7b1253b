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
