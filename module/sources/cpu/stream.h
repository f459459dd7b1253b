/*
 * Writes the manual profile to a sysprof file while it runs, so that a killed
 * process leaves all but its last second. Each file has a thread of its own,
 * and only stream_start() and stream_end() are called under the session's lock.
 */
#pragma once

#include "session/store/window.h"

/** Opens the file, and leaves what is in it. NULL on failure. */
struct stream *
stream_open(const char *path, struct error *error);

/** The window is in the store, with a reader for the stream. */
void
stream_start(struct stream *stream, struct window *window);

/** After stream_open(): begins the file if it was started, else undoes it. */
void
stream_release(struct stream *stream);

/** Has the file of a window that has ended completed. A failure goes there. */
void
stream_end(void);

bool
stream_is_unfinished(void);

/**
 * Waits while the file of this window, or with NULL of any, is being completed.
 * Fails with ETIMEDOUT if its disk has stalled.
 */
int
stream_wait(const struct window *window, int64_t deadline, struct error *error);

void
stream_after_fork(void);
