/*
 * The perf event that sends SIGPROF at intervals below the kernel's tick. There
 * is one at a time. Any thread; the caller serializes.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/**
 * Returns 0 or an errno value. The kernel takes up to tens of milliseconds over
 * the first event after a pause; this does not wait for that, and ticks begin
 * later.
 */
int
task_clock_start(pid_t thread, int64_t interval_ns);

/** Signal-safe. */
bool
task_clock_is_ticking(void);

/** A tick may still be pending afterwards. Harmless if not started. */
void
task_clock_stop(void);
