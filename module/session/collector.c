/*
 * What happens to the session unasked: the collector's passes, the worker's
 * upkeep of the store, and the exit of the process.
 */
#include <stdlib.h>

#include "base/clock.h"
#include "base/util.h"
#include "session/memory_cap.h"
#include "session/session.h"
#include "session/store/collect.h"
#include "session/store/eviction.h"
#include "session/store/symbolize.h"

#define PASS_MIN_NS (10 * NS_PER_MS)
#define PASS_USUAL_NS (100 * NS_PER_MS)
#define PASS_MAX_NS (500 * NS_PER_MS)
#define EXIT_TIMEOUT_NS (2 * NS_PER_SECOND)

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

/** A wake-up costs as much as several samples, so a low rate gets few. */
static int64_t
longest_pass_delay(void)
{
	const struct sampling *running = session.sampler.running;
	int64_t interval_ns = running[SOURCE_CPU].interval;
	/* Allocations, parked requests, and signals that others send, keep to
	 * no interval. */
	bool is_irregular = interval_ns > NS_PER_SECOND;
	for (int source = 0; source < SOURCE_COUNT; source++)
		is_irregular |= !source_is_of_thread(source) &&
				running[source].interval != 0;
	if (is_irregular)
		return PASS_USUAL_NS;
	return MAX(MIN(SAMPLES_PER_PASS * interval_ns, PASS_MAX_NS),
		   PASS_USUAL_NS);
}

/** Passes come as seldom as leaves most of each ring free. */
static int64_t
next_pass_delay(void)
{
	int64_t delay = session.pass_delay_ns;
	static uint64_t previous_written;
	uint64_t written = vms_bytes_written();
	bool is_busy = written - previous_written > RING_SIZE / 16;
	previous_written = written;
	delay = is_busy ? PASS_MIN_NS
			: MIN(delay + MAX(delay / 2, PASS_MIN_NS),
			      longest_pass_delay());
	return session.pass_delay_ns = delay;
}

static int64_t
collector_step(void *unused)
{
	(void)unused;
	struct error ignored;
	session_lock_store();
	store_collect(&session.store);
	store_unlock(&session.store);
	lock_take(&session.lock);
	vms_complete_timers(&session.lock);
	session_check_sources(&ignored);
	int64_t delay = next_pass_delay();
	store_lock(&session.store);
	struct window *due = first_due();
	store_unlock(&session.store);
	if (due != NULL) {
		int64_t left = due->deadline_ns - clock_ns(CLOCK_MONOTONIC);
		/* A VM that does not answer is asked again on the next pass. */
		if (left > 0 || session_close(due, &ignored) == 0)
			delay = MIN(delay, MAX(left, 0));
		session_release(due);
	}
	bool is_sampling = sources_are_running(&session.sampler);
	session.upkeep_delay_ns =
		is_sampling ? MAX(session.pass_delay_ns, PASS_USUAL_NS) : 0;
	lock_release(&session.lock);
	if (!is_sampling)
		worker_submit(&session.upkeep, 0, &ignored);
	return is_sampling ? delay : BACKGROUND_DONE;
}

/** A job, because reading debug files can take long. */
static void
upkeep(void *unused)
{
	(void)unused;
	struct store *store = &session.store;
	struct error ignored;
	int64_t delay = session.upkeep_delay_ns;
	store_follow_threads(store);
	for (int source = 0; source < SOURCE_COUNT; source++)
		recorder_populate(session.sampler.recorders[source]);
	session_lock_store();
	store_collect(store);
	store_unlock(store);
	/* An export may have needed the files' room. */
	if (store->symbolizer != NULL || memory_has_room(work_memory.limit / 2))
		store_symbolize(store, &ignored);
	store_lock(store);
	store_evict(store);
	store_unlock(store);
	KINDS_CALL(upkeep);
	if (delay != 0)
		worker_submit(&session.upkeep, delay, &ignored);
	else
		store_close_files(store);
}

/** A handler that interrupted one of our calls may have called exit(). */
static bool
lock_soon(struct lock *lock)
{
	return lock_take_within(lock, EXIT_TIMEOUT_NS);
}

static bool
is_obtainable(struct lock *lock)
{
	if (!lock_soon(lock))
		return false;
	lock_release(lock);
	return true;
}

static void
session_at_exit(void)
{
	if (!lock_soon(&session.lock))
		return;
	bool has_file = session.deferred_path != NULL;
	for (int kind = 0; kind < KIND_COUNT; kind++)
		has_file |= kinds[kind]->is_unfinished != NULL &&
			    kinds[kind]->is_unfinished();
	bool may_finish = has_file && is_obtainable(&session.store.lock);
	if (may_finish)
		session_close_all(NULL);
	lock_release(&session.lock);
	/* A `path` comes last, when a stall of its disk is known already. */
	for (int kind = KIND_COUNT; may_finish && kind-- > 0;) {
		if (kinds[kind]->finish != NULL)
			kinds[kind]->finish();
	}
}

static bool
close_files(void)
{
	return store_close_files(&session.store);
}

void
collector_init(void)
{
	store_create(&session.store, 0);
	vms_init(&session.sampler, &session.store);
	session.collector =
		(struct background){"ljprof-collect", .step = collector_step};
	session.upkeep = (struct job){JOB_UPKEEP, .run = upkeep};
	work_memory.limit = work_memory_for(MEMORY_MB_DEFAULT);
	work_memory.reclaim = close_files;
	atexit(session_at_exit);
}
