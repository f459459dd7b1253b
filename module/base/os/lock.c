/* Takes and releases locks. Any thread. */
#include "base/os/lock.h"

#include "base/clock.h"

#define RETRY_NS (NS_PER_MS / 2)

void
lock_take(struct lock *lock)
{
	pthread_mutex_lock(&lock->mutex);
}

bool
lock_try(struct lock *lock)
{
	return pthread_mutex_trylock(&lock->mutex) == 0;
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
	pthread_mutex_unlock(&lock->mutex);
}
