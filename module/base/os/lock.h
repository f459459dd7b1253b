/*
 * Mutexes, and the one order in which a thread may take them. The builds that
 * the tests use note what each thread holds, and assert that order.
 */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/assertion.h"

/** Whoever holds a lock may wait only for what stands below it. */
enum lock_rank {
	/** Held by each thread of ours, and by none of the host's. */
	ON_OWN_THREAD,
	LOCK_SAVER,
	LOCK_SERVER,
	LOCK_TASK_DUMP,
	LOCK_FIRST_VM,
	/** For one of upkeep, which may take only the rest. */
	WAIT_FOR_JOB,
	LOCK_SESSION,
	LOCK_PROCESS_TREE,
	LOCK_VM_CALL,
	LOCK_SYMBOL_FILES,
	/** Or for a gate, or without a deadline. The rest are held briefly. */
	WAIT_FOR_DISK,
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

#ifdef LJPROF_ASSERTIONS
/** What this thread holds. These are all signal-safe. */
uint64_t
locks_held(void);

void
locks_set_held(uint64_t held);

void
lock_note(enum lock_rank rank, int change);

bool
lock_is_held(enum lock_rank rank);

/** Fails if this thread holds anything of that rank, or below it. */
void
lock_check_order(enum lock_rank rank);
#else
#define locks_held() 0
#define locks_set_held(held) ((void)(held))
#define lock_note(rank, change) ((void)0)
#define lock_is_held(rank) false
#define lock_check_order(rank) ((void)0)
#endif
