/* The lock that a fork takes. Any thread. */
#include "os/fork.h"

#include <pthread.h>

#include "os/futex.h"

#define LOADER_TIMEOUT_NS (200 * NS_PER_MS)

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static _Atomic uint32_t is_in_loader;

void
fork_hold(void)
{
	pthread_mutex_lock(&lock);
}

void
fork_release(void)
{
	pthread_mutex_unlock(&lock);
}

void
fork_enter_loader(void)
{
	fork_hold();
	is_in_loader = true;
	fork_release();
}

void
fork_leave_loader(void)
{
	is_in_loader = false;
	futex_wake(&is_in_loader);
}

void
fork_prepare(void)
{
	fork_hold();
	futex_wait_while(&is_in_loader, true, deadline_in(LOADER_TIMEOUT_NS));
}

void
fork_reset(void)
{
	/* The child's thread has a new id, so it cannot unlock the old one. */
	lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
	is_in_loader = false;
}
