/* Keeps a fork away from moments that its child could not survive. */
#pragma once

/** No fork happens between these two. Keep what they enclose brief. */
void
fork_hold(void);

void
fork_release(void);

/**
 * These two enclose our calls of the loader. A fork waits for them only so
 * long: it may come from a constructor, which keeps them out of the loader.
 */
void
fork_enter_loader(void);

void
fork_leave_loader(void);

/**
 * These two enclose the opening of a file, until it is listed. A fork waits for
 * them only for a moment, since the disk may have stalled.
 */
void
fork_enter_open(void);

void
fork_leave_open(void);

/** Before a fork. The parent then calls fork_release(). */
void
fork_prepare(void);

/** In the child, or in a copy of the process made without fork(). */
void
fork_reset(void);
