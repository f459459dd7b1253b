/*
 * Runs a function in a copy of the process, which sees all memory as it was at
 * one moment, whatever the host's threads were doing. Any thread.
 */
#pragma once

#include <stdint.h>

#include "base/error.h"

/** For how long the kernel would stop the host to make the copy. */
int64_t
process_copy_expected_pause_ns(void);

/**
 * Waits for the copy's end. `run` may read with PEEK_BY_LOAD, and can answer
 * only through shared pages. It must not lock or call malloc(): another thread
 * may have held the lock.
 */
int
process_copy_run(void (*run)(void *argument), void *argument,
		 int timeout_seconds, struct error *error);
