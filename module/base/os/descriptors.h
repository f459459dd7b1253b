/*
 * Keeps the list of our file descriptors, which a forked child closes: it must
 * hold no port or file of ours. Any thread.
 *
 * The host may close any of them and reuse the number. So check one that has
 * been kept before each use, and close it in any case, to take it off the list.
 */
#pragma once

#include <poll.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/os/fork.h"

/**
 * Lists a library's descriptor under the number that it has, and returns it. A
 * negative one is passed through.
 */
int
descriptor_track(int fd);

/** False once the host has closed it, whatever has the number now. */
bool
descriptor_is_ours(int fd);

/**
 * Whether `fd` can be used. If the host has closed it, opens `path` in its
 * place, provided that this is still `file`, or `file` is NULL.
 */
bool
descriptor_restore(int *fd, const char *path, int flags,
		   const struct stat *file);

/** Says that the host has closed the descriptor of `what`. Returns -1. */
int
descriptor_lost(struct error *error, const char *what);

/** For a descriptor that a library has closed. */
void
descriptor_forget(int fd);

/**
 * open(), with O_CLOEXEC, tracked. It never waits for the peer of a FIFO, and
 * holds no lock while it waits for a disk.
 */
int
descriptor_open(const char *path, int flags, mode_t mode);

/** A stream socket that does not block, tracked. */
int
descriptor_socket(int family);

/**
 * Closes a tracked descriptor, or fails with EBADF if it is no longer ours. A
 * negative one is ignored.
 */
int
descriptor_close(int fd);

/** poll(), which a signal only ends early. */
int
descriptors_poll(struct pollfd *events, size_t count, int64_t deadline);

/** Closes them all, but does not wait for a disk that has stalled. */
void
descriptors_after_fork(void);

/**
 * Opens a descriptor by the call given, with no fork before it is tracked. It
 * is moved off the numbers of the standard streams, and off any that is listed.
 */
#define DESCRIPTOR_FROM(call) (fork_hold(), descriptor_track_and_release(call))

int
descriptor_track_and_release(int fd);
