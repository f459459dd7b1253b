/*
 * Keeps the list of our file descriptors, which a forked child closes: it must
 * hold no port or file of ours. Any thread.
 */
#pragma once

#include <poll.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "os/fork.h"

/** Lists `fd` and returns it. A negative one is passed through. */
int
descriptor_track(int fd);

bool
descriptor_is_ours(int fd);

/** For a descriptor that a library has closed. */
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

/** poll(), which a signal only ends early. */
int
descriptors_poll(struct pollfd *events, size_t count, int64_t deadline);

/** Closes them all. */
void
descriptors_after_fork(void);

/** Opens a descriptor by the call given, with no fork before it is tracked. */
#define DESCRIPTOR_FROM(call) (fork_hold(), descriptor_track_and_release(call))

int
descriptor_track_and_release(int fd);
