/*
 * Gathers the metrics of this process. The server's thread. Nothing here waits
 * for the VM or for the worker.
 */
#pragma once

#include "analysis/profile/metrics.h"

/** Since the process began. None is ever less than before. */
void
metrics_count(uint64_t counters[COUNTER_COUNT]);

/** The counters and the gauges. */
void
metrics_measure(struct metrics *metrics);

void
metrics_after_fork(void);
