/* A thread that exists only while it has work. Any thread. */
#include "os/background.h"

#include "base/clock.h"

void
background_init(struct background *worker, const char *name,
		int64_t (*step)(void))
{
	*worker = (struct background){.name = name, .step = step};
	pthread_mutex_init(&worker->lock, NULL);
	thread_condition_init(&worker->woken);
}

static void *
background_run(void *argument)
{
	struct background *worker = argument;
	pthread_mutex_lock(&worker->lock);
	for (int64_t delay = 0;
	     delay != BACKGROUND_DONE || worker->is_wanted;) {
		if (!worker->is_wanted)
			thread_wait_until(&worker->woken, &worker->lock,
					  clock_ns(CLOCK_MONOTONIC) + delay);
		worker->is_wanted = false;
		pthread_mutex_unlock(&worker->lock);
		delay = worker->step();
		pthread_mutex_lock(&worker->lock);
	}
	worker->is_alive = false;
	pthread_mutex_unlock(&worker->lock);
	return NULL;
}

int
background_wake(struct background *worker, struct error *error)
{
	pthread_mutex_lock(&worker->lock);
	worker->is_wanted = true;
	if (worker->is_alive)
		pthread_cond_signal(&worker->woken);
	else
		worker->is_alive = thread_start(worker->name, background_run,
						worker, error) == 0;
	bool is_alive = worker->is_alive;
	pthread_mutex_unlock(&worker->lock);
	return is_alive ? 0 : -1;
}
