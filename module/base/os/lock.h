/* Mutexes, and the one order in which a thread may take them. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/assertion.h"

/** Whoever holds a lock may wait only for what stands below it. */
enum lock_rank {
	LOCK_SAVER,
	LOCK_SERVER,
	LOCK_CENSUS,
	LOCK_FIRST_VM,
	/** A job of upkeep may take any of the rest. */
	WAIT_FOR_JOB,
	LOCK_SESSION,
	LOCK_PROCESS_TREE,
	LOCK_VM_CALL,
	WAIT_FOR_DISK,
	LOCK_SYMBOL_FILES,
	LOCK_STORE,
	LOCK_EVIDENCE,
	LOCK_JIT_SITES,
	LOCK_JITDUMP,
	LOCK_QUEUES,
	LOCK_SIGNAL_CHAIN,
	/** The only one that its holder may take again. */
	LOCK_FORK,
	LOCK_LABEL_STRINGS,
	LOCK_THREADS,
	/** Stands for a signal handler or an allocator, which take none. */
	LOCK_NONE_ALLOWED,
	LOCK_RANK_COUNT
};

struct lock {
	pthread_mutex_t mutex;
	enum lock_rank rank;
};

#define LOCK_INITIALIZER(rank)                                                 \
	{                                                                      \
		PTHREAD_MUTEX_INITIALIZER, rank                                \
	}

static inline void
lock_create(struct lock *lock, enum lock_rank rank)
{
	*lock = (struct lock)LOCK_INITIALIZER(rank);
}

void
lock_take(struct lock *lock);

/** It cannot deadlock, so it may go against the order. */
bool
lock_try(struct lock *lock);

/** False if the lock was not free in time. The wall clock does not matter. */
bool
lock_take_within(struct lock *lock, int64_t timeout_ns);

void
lock_release(struct lock *lock);

/** Whether this thread holds one of that rank. Only for ASSERT(). */
bool
lock_is_held(enum lock_rank rank);
