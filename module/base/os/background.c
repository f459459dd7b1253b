/* A thread that exists only while it has work. Any thread. */
#include "base/os/thread.h"

#include "base/os/futex.h"

enum { ABSENT, RUNNING, WOKEN };

static void *
background_run(void *argument)
{
	struct background *background = argument;
	for (;;) {
		uint32_t running = RUNNING;
		background->state = running;
		int64_t delay = background->step(background->argument);
		if (delay != BACKGROUND_DONE)
			futex_wait_while(&background->state, RUNNING,
					 deadline_in(delay));
		else if (atomic_compare_exchange_strong(&background->state,
							&running, ABSENT))
			return NULL;
	}
}

int
background_wake(struct background *background, struct error *error)
{
	if (atomic_exchange(&background->state, WOKEN) != ABSENT) {
		futex_wake(&background->state);
	} else if (thread_start(background->name, background_run, background,
				error) != 0) {
		background->state = ABSENT;
		return -1;
	}
	return 0;
}
