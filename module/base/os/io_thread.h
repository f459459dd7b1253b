/*
 * A thread for the work on one file or directory, where any call may block for
 * ever. Its owner waits only while the disk answers. The thread has all that it
 * touches in one block, which lasts until both are done with it. Any thread.
 */
#pragma once

#include <limits.h>
#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/clock.h"
#include "base/error.h"

/** A call that has taken this long has stalled. */
#define IO_PATIENCE_NS (2 * NS_PER_SECOND)

#define IO_LOOK_PERIOD_NS (50 * NS_PER_MS)

/** After a freeze of the process any call seems long, so look several times. */
enum { IO_LOOKS_MIN = 3 };

/** Gets the block. It counts as one call, unless it calls io_end(). */
typedef void
io_step(void *block);

/** The first member of the block. The first two fields are for its users. */
struct io_thread {
	char path[PATH_MAX];
	/** Its steps are refused memory past the limit of the work memory. */
	bool is_bounded;
	struct io_thread *next;
	pthread_t thread;
	/** For assertions: a step must not need what its waiter holds. */
	_Atomic uint64_t waiter_locks;
	io_step *step, *destroy;
	_Atomic uint32_t orders, unfinished_count, user_count;
	/** When the present call began, or 0 if it is in none. */
	_Atomic int64_t call_began_ns;
};

/** Returns a block of zeroes, or NULL. `destroy`, if any, is the last step. */
void *
io_thread_new(size_t size, const char *path, io_step *destroy,
	      struct error *error);

/** Fails with ETIMEDOUT if threads are stalled there, lest more pile up. */
int
io_check_path(const char *path, struct error *error);

/** Returns at once. The step before it must have begun. */
void
io_thread_post(struct io_thread *io, io_step *step);

/**
 * Waits for the steps, or fails with ETIMEDOUT once a call has taken so long.
 * What a step touches is then still the thread's.
 */
int
io_thread_wait(struct io_thread *io, int64_t patience_ns, struct error *error);

/** Both of these, with the usual patience. */
int
io_thread_run(struct io_thread *io, io_step *step, struct error *error);

/** Fails with ETIMEDOUT if its present call has stalled. */
int
io_thread_check(const struct io_thread *io, struct error *error);

/** The thread ends after its steps, and frees the block. */
void
io_thread_release(struct io_thread *io);

/** Posts a last step and releases the block, without any wait. */
void
io_thread_detach(struct io_thread *io, io_step *step);

/** These enclose calls that may stall. On other threads they do nothing. */
void
io_begin(void);

void
io_end(void);

bool
io_thread_is_current(void);

bool
io_thread_is_bounded(void);

void
io_threads_after_fork(void);
