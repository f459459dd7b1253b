/* Takes and releases locks. Any thread. */
#include "base/os/lock.h"

#include "base/clock.h"

#define RETRY_NS (NS_PER_MS / 2)

#ifdef LJPROF_ASSERTIONS
enum { COUNT_BITS = 3 };
_Static_assert(LOCK_RANK_COUNT <= 64 / COUNT_BITS, "a word has all counts");

/** The first use of a thread-local variable would call malloc(). */
static pthread_key_t key;

__attribute__((constructor(101))) static void
create_key(void)
{
	pthread_key_create(&key, NULL);
}

uint64_t
locks_held(void)
{
	return (uintptr_t)pthread_getspecific(key);
}

void
locks_set_held(uint64_t held)
{
	pthread_setspecific(key, (void *)held);
}

void
lock_note(enum lock_rank rank, int change)
{
	if (change > 0 || lock_is_held(rank))
		locks_set_held(locks_held() +
			       ((uint64_t)change << rank * COUNT_BITS));
}

bool
lock_is_held(enum lock_rank rank)
{
	return (locks_held() >> rank * COUNT_BITS) % (1 << COUNT_BITS) != 0;
}

void
lock_check_order(enum lock_rank rank)
{
	ASSERT(!lock_is_held(LOCK_NONE_ALLOWED));
	bool is_in_order = locks_held() >> rank * COUNT_BITS == 0;
	ASSERT(is_in_order || (rank == LOCK_FORK && lock_is_held(rank)));
}
#endif

void
lock_take(struct lock *lock)
{
	lock_check_order(lock->rank);
	pthread_mutex_lock(&lock->mutex);
	lock_note(lock->rank, 1);
}

bool
lock_try(struct lock *lock)
{
	ASSERT(!lock_is_held(LOCK_NONE_ALLOWED));
	bool is_taken = pthread_mutex_trylock(&lock->mutex) == 0;
	lock_note(lock->rank, is_taken);
	return is_taken;
}

bool
lock_take_within(struct lock *lock, int64_t timeout_ns)
{
	/* Counted, so that a freeze of the whole process uses up little. */
	for (int64_t slept_ns = 0; !lock_try(lock); slept_ns += RETRY_NS) {
		if (slept_ns >= timeout_ns)
			return false;
		nanosleep(&(struct timespec){.tv_nsec = RETRY_NS}, NULL);
	}
	return true;
}

void
lock_release(struct lock *lock)
{
	lock_note(lock->rank, -1);
	pthread_mutex_unlock(&lock->mutex);
}
