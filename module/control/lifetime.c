/*
 * What happens to the session without being asked: the passes of its two
 * threads, and the start, the forks and the exit of the process.
 */
#include <errno.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/util.h"
#include "control/session.h"
#include "store/symbolize.h"
#include "symbols/malloc_failure.h"

#define PASS_MIN_NS (10 * NS_PER_MS)
#define PASS_USUAL_NS (100 * NS_PER_MS)
#define PASS_MAX_NS (500 * NS_PER_MS)

/** A ring holds more than twice as many of the deepest stacks. */
enum { SAMPLES_PER_PASS = 50 };

/** The running window that is due first, as one of its readers, or NULL. */
static struct window *
first_due(void)
{
	struct window *first = NULL;
	for (struct window *window = session.store.windows; window != NULL;
	     window = window->next) {
		if (window->report.running && window->deadline_ns != 0 &&
		    (first == NULL || window->deadline_ns < first->deadline_ns))
			first = window;
	}
	if (first != NULL)
		first->reader_count++;
	return first;
}

/**
 * A wake-up costs as much as several samples, so at a low rate there are few.
 */
static int64_t
longest_pass_delay(void)
{
	/* Allocations, and the signals that others send, keep to no interval.
	 */
	if (session.samples_heap || session.engine == ENGINE_COUNT ||
	    session.sampling.interval_ns > NS_PER_SECOND)
		return PASS_USUAL_NS;
	return MAX(MIN(SAMPLES_PER_PASS * session.sampling.interval_ns,
		       PASS_MAX_NS),
		   PASS_USUAL_NS);
}

/** Passes come as seldom as leaves most of each ring free. */
static int64_t
next_pass_delay(void)
{
	int64_t delay = session.pass_delay_ns;
	static uint64_t previous_written;
	uint64_t written = 0;
	for (int source = 0; source < SOURCE_COUNT; source++) {
		if (session.recorders[source] != NULL)
			written += session.recorders[source]->channel.ring.head;
	}
	bool is_busy = written - previous_written > RING_SIZE / 16;
	previous_written = written;
	delay = is_busy || !session_is_sampling()
			? PASS_MIN_NS
			: MIN(delay + MAX(delay / 2, PASS_MIN_NS),
			      longest_pass_delay());
	return session.pass_delay_ns = delay;
}

static int64_t
collector_step(void)
{
	struct error ignored;
	pthread_mutex_lock(&session.lock);
	session_check_engine(&ignored);
	int64_t delay = next_pass_delay();
	session_collect_and_lock();
	struct window *due = first_due();
	pthread_mutex_unlock(&session.store.lock);
	if (due != NULL) {
		int64_t left = due->deadline_ns - clock_ns(CLOCK_MONOTONIC);
		/* A VM that does not answer is asked again on the next pass. */
		if (left > 0 || session_close(due, &ignored) == 0)
			delay = MIN(delay, MAX(left, 0));
		session_release(due);
	}
	bool is_sampling = session_is_sampling();
	pthread_mutex_unlock(&session.lock);
	return is_sampling ? delay : BACKGROUND_DONE;
}

/** Apart from the collector, because reading debug files can take long. */
static int64_t
namer_step(void)
{
	struct store *store = &session.store;
	pthread_mutex_lock(&session.lock);
	bool is_sampling = session_is_sampling();
	int64_t delay = session.stream.window != NULL ? PASS_USUAL_NS
						      : longest_pass_delay();
	struct recorder *recorder = session.recorders[SOURCE_CPU];
	pthread_mutex_unlock(&session.lock);
	recorder_populate(recorder);
	session_collect_and_lock();
	pthread_mutex_unlock(&store->lock);
	pthread_mutex_lock(&store->naming_lock);
	store_symbolize(store);
	if (!is_sampling && store->symbolizer != NULL) {
		store_close_files(store);
		heap_release_free_pages();
	}
	pthread_mutex_lock(&store->lock);
	store_evict(store);
	pthread_mutex_unlock(&store->lock);
	pthread_mutex_unlock(&store->naming_lock);
	stream_flush(&session.stream, store);
	return is_sampling ? delay : BACKGROUND_DONE;
}

/** What the parent had is abandoned: its threads may have been changing it. */
static void
session_reset(void)
{
	struct target target = session.target;
	bool was_sampling = target.state != NULL && session_is_sampling();
	session = (struct session){.engine = ENGINE_COUNT,
				   .wait_interval_ns = INT64_MAX};
	for (int kind = 0; was_sampling && kind < KIND_COUNT; kind++)
		error_set(&session.interruptions[kind], ECHILD,
			  "the profile stayed in the parent of a fork");
	if (target_is_this_thread(&target)) {
		session.target = target;
		target_note_thread(&session.target);
	}
	pthread_mutex_init(&session.lock, NULL);
	store_create(&session.store, 0);
	stream_init(&session.stream);
	background_init(&session.collector, "ljprof-collect", collector_step);
	background_init(&session.namer, "ljprof-names", namer_step);
}

/**
 * exit() may have been called by a handler that interrupted one of our calls.
 */
static bool
lock_soon(pthread_mutex_t *lock)
{
	struct timespec deadline =
		timespec_from_ns(clock_ns(CLOCK_REALTIME) + 2 * NS_PER_SECOND);
	return pthread_mutex_timedlock(lock, &deadline) == 0;
}

static bool
is_obtainable(pthread_mutex_t *lock)
{
	return lock_soon(lock) && pthread_mutex_unlock(lock) == 0;
}

static void
session_at_exit(void)
{
	if (!lock_soon(&session.lock))
		return;
	bool has_file =
		session.stream.window != NULL || session.deferred_path != NULL;
	if (has_file && is_obtainable(&session.store.naming_lock) &&
	    is_obtainable(&session.store.lock))
		session_close_all(NULL);
	pthread_mutex_unlock(&session.lock);
}

void
session_init(void)
{
	session_reset();
	pthread_atfork(NULL, NULL, session_reset);
	atexit(session_at_exit);
}
