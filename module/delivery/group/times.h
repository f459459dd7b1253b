/*
 * The wall clock can be set at any time, so two processes' readings of it do
 * not compare. Order and age in a group go by the steady time of its archive
 * (see analysis/archive/segments.h), whose start the page has. Living members
 * tell by how much the clock has stepped since each profile began. Any thread.
 */
#pragma once

#include "analysis/archive/segments.h"
#include "delivery/group/page.h"

/** Starts the steady time, once in each boot. */
void
times_prepare(struct group_page *page);

/** The group as a run that ends now, and that all segments move with. */
struct segment
times_group_run(int64_t epoch_ns);

/** The steady time. */
int64_t
times_now_ns(const struct group_page *page);

/** What brings the times in a profile of this process to the wall clock. */
int64_t
times_step_of_profile(uint32_t id);

/**
 * For each answer to a member: those `steps` by id, and as `since` when this
 * process joined, or began its oldest profile. What ended earlier under the
 * same pid was another process's.
 */
json_t *
times_describe(void);
