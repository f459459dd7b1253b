/*
 * Keeps the sources of samples in line with the running windows: the engine,
 * the watcher of waits and the sampling allocator. For session.c, under the
 * session's lock.
 */
#pragma once

#include "control/session.h"

/** Sets the memory cap, and makes the recorders that the window needs. */
int
sources_prepare(const struct window *window, struct error *error);

/**
 * Samples time as finely and as richly as the running windows need, and
 * `added`, which may be NULL. After a failure, call it again without `added`.
 */
int
sources_adjust(enum profile_engine engine, const struct window *added,
	       struct error *error);

/** Ends the sampling of time. */
void
sources_stop(void);

/** Fails if the engine cannot go on. */
int
sources_check(struct error *error);

int
sources_start_heap(const struct window *window, struct error *error);

/** The running window's blocks, or NULL. Under the store's lock alone. */
struct blocks *
sources_watch_heap(struct window *window);

/** Fixes the window's live memory as it is now. Also under the store's lock. */
void
sources_freeze_heap(struct window *window);
