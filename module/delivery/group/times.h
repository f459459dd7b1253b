/*
 * The wall clock can be set at any time, so two processes' readings of it do
 * not compare. Members therefore correct theirs by the steps that it has taken
 * since, which CLOCK_MONOTONIC shows. The group's time is the wall clock as if
 * it had never been set; what is kept in the directory goes by that. Any
 * thread.
 */
#pragma once

#include <jansson.h>

#include "delivery/group/page.h"

/** Starts the group's time, once in each boot. */
void
times_prepare(struct group_page *page);

/** What makes a group's time one of today's wall clock. Usually 0. */
int64_t
times_step_ns(int64_t epoch_ns);

/** The group's time. */
int64_t
times_now_ns(const struct group_page *page);

/** The same step, for the times in a profile of this process. */
int64_t
times_step_of_profile(uint32_t id);

/**
 * When this process joined, or began its oldest profile. What ended earlier
 * under the same pid was another process's.
 */
int64_t
times_oldest_ns(void);

/** For each answer to a member: that time as `since`, and the `steps` by id. */
json_t *
times_describe(void);
