/*
 * The counters of a whole group, in the file `metrics` of its directory. Each
 * member adds what it has counted since it last did, so the totals outlast it.
 * The first scrape makes the file. The server's thread.
 */
#pragma once

#include "analysis/profile/metrics.h"
#include "delivery/group/directory.h"

/** If it fails, the next call makes up for it. */
void
totals_add(const struct group *group, const uint64_t counters[COUNTER_COUNT]);

/** Adds the rest as a member leaves, unless nobody scrapes the group. */
void
totals_flush(const struct group *group);

/** False if the file cannot be had. */
bool
totals_read(const struct group *group, uint64_t totals[COUNTER_COUNT]);

void
totals_after_fork(void);
