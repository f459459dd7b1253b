/*
 * Keeps the list of our file descriptors, which a forked child closes: it must
 * hold no port or file of ours. Any thread.
 */
#pragma once

#include <sys/types.h>

/** No fork happens between these two. Keep what they enclose brief. */
void
fork_hold(void);

void
fork_release(void);

/** Lists `fd` and returns it. A negative one is passed through. */
int
descriptor_track(int fd);

/** For a descriptor that a library is about to close. */
void
descriptor_forget(int fd);

/** open(), with O_CLOEXEC, tracked. Never waits for the peer of a FIFO. */
int
descriptor_open(const char *path, int flags, mode_t mode);

/** A stream socket that does not block, tracked. */
int
descriptor_socket(int family);

/** Closes a tracked descriptor. A negative one is ignored. */
int
descriptor_close(int fd);

/**
 * For a copy of the process made without fork(), where a lock may be held by
 * a thread that does not exist. Signal-safe.
 */
void
descriptors_after_fork(void);
