/* Starts and stops a sampler's sources. Any thread; the caller serializes. */
#pragma once

#include "session/sampler/sampler.h"

extern const struct engine *const engines[ENGINE_COUNT];

/** The one that takes such records inside this process. */
const struct source *
sources_find(enum record_source kind, enum profile_engine engine);

/**
 * Makes each source run as wanted. One in which a thread is held up may go on
 * more finely than that, or stay stopping until a later check.
 */
int
sources_adjust(struct sampler *sampler,
	       const struct sampling wanted[SOURCE_COUNT], struct error *error);

/** Whether its samples of time have the label `thread` from now on. */
void
sources_label_thread(struct sampler *sampler, bool is_wanted);

/** Fails if one cannot go on. */
int
sources_check(struct sampler *sampler, struct error *error);

bool
sources_are_running(const struct sampler *sampler);

/** ENGINE_COUNT while no time is sampled. */
static inline enum profile_engine
sources_engine(const struct sampler *sampler)
{
	const struct sampling *cpu = &sampler->running[SOURCE_CPU];
	return cpu->interval != 0 ? cpu->engine : ENGINE_COUNT;
}

/** Leaves the sampler idle, with its target if that thread has forked. */
void
sources_after_fork(struct sampler *sampler);
