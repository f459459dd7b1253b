/* The lock that a fork takes. Any thread. */
#include "base/os/fork.h"

#include <pthread.h>

#include "base/os/futex.h"
#include "base/os/lock.h"

#define LOADER_TIMEOUT_NS (200 * NS_PER_MS)
#define OPEN_TIMEOUT_NS (10 * NS_PER_MS)

static struct lock lock = {.rank = LOCK_FORK};
static _Atomic uint32_t threads_in_loader, threads_in_open;
/** Of the latest open(). Under the lock. */
static int64_t open_deadline;

void
fork_hold(void)
{
	lock_take(&lock);
}

void
fork_release(void)
{
	lock_release(&lock);
}

void
fork_enter_loader(void)
{
	fork_hold();
	threads_in_loader++;
	fork_release();
}

void
fork_leave_loader(void)
{
	threads_in_loader--;
	futex_wake(&threads_in_loader);
}

void
fork_enter_open(void)
{
	fork_hold();
	threads_in_open++;
	open_deadline = deadline_in(OPEN_TIMEOUT_NS);
	fork_release();
}

void
fork_leave_open(void)
{
	threads_in_open--;
	futex_wake(&threads_in_open);
}

void
fork_prepare(void)
{
	fork_hold();
	/* They need the lock to list what they have opened. */
	int64_t limit = open_deadline;
	for (uint32_t count; (count = threads_in_open) != 0 &&
			     clock_ns(CLOCK_MONOTONIC) < limit;) {
		fork_release();
		futex_wait_while(&threads_in_open, count, limit);
		fork_hold();
	}
	int64_t deadline = deadline_in(LOADER_TIMEOUT_NS);
	for (uint32_t count;
	     (count = threads_in_loader) != 0 &&
	     futex_wait_while(&threads_in_loader, count, deadline);)
		continue;
}

void
fork_reset(void)
{
	/* The child's thread has a new id, so it cannot unlock the old one. */
	pthread_mutexattr_t recursive;
	pthread_mutexattr_init(&recursive);
	pthread_mutexattr_settype(&recursive, PTHREAD_MUTEX_RECURSIVE);
	pthread_mutex_init(&lock.mutex, &recursive);
	locks_set_held(0);
	threads_in_loader = threads_in_open = 0;
}

/** musl has no initializer for a recursive mutex. */
__attribute__((constructor(102))) static void
fork_on_load(void)
{
	fork_reset();
}
