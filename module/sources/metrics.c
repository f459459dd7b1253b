/* Reads the totals that each part keeps. The server's thread. */
#include "sources/metrics.h"

#include "base/clock.h"
#include "base/os/thread.h"
#include "session/session.h"
#include "session/store/collect.h"
#include "sources/jit/recorder.h"
#include "sources/memory/memory.h"

/** A host's own engine holds the session's lock while it asks the VM. */
#define LOCK_TIMEOUT_NS (20 * NS_PER_MS)

_Static_assert((int)COUNTER_FLUSH_CAUSES == (int)FLUSH_CAUSE_COUNT,
	       "each cause needs a counter and a label");

/** The VM as it was last seen. */
static struct seen {
	struct target target;
	/** Its thread's clock, and the sum over all threads that ran one. */
	int64_t clock_ns, cpu_ns;
} seen;

static void
follow_target(void)
{
	int64_t further_ns = 0;
	if (lock_take_within(&session.lock, LOCK_TIMEOUT_NS)) {
		further_ns = vms_further_cpu_ns();
		/* With several VMs, the sum goes on when the first changes. */
		if (session.sampler.target.thread_id != seen.target.thread_id &&
		    !vms.has_had_further)
			seen.clock_ns = 0;
		seen.target = session.sampler.target;
		lock_release(&session.lock);
	} else if (vms.has_had_further) {
		return;
	}
	int64_t now = seen.target.thread_id != 0
			      ? clock_ns(seen.target.cpu_clock) + further_ns
			      : 0;
	if (now > seen.clock_ns) {
		seen.cpu_ns += now - seen.clock_ns;
		seen.clock_ns = now;
	}
}

void
metrics_count(uint64_t counters[COUNTER_COUNT])
{
	/* Or the counters would lag by up to a pass of the collector. */
	session_lock_store();
	store_collect_some(&session.store);
	struct store_totals totals = session.store.totals;
	store_unlock(&session.store);
	for (int state = 0; state <= VM_STATE_COUNT; state++)
		counters[COUNTER_CPU + state] = totals.ns[state];
	counters[COUNTER_BLOCKED] = totals.ns[STATE_BLOCKED];
	counters[COUNTER_IDLE] = totals.ns[STATE_IDLE];
	counters[COUNTER_SAMPLES] = totals.samples;
	counters[COUNTER_DROPPED] = totals.dropped;
	counters[COUNTER_SLOW_REQUESTS] = totals.slow_requests;
	counters[COUNTER_ABORTS] = jit_recorder_aborts();
	for (int cause = 0; cause < FLUSH_CAUSE_COUNT; cause++)
		counters[COUNTER_FLUSHES + cause] = jit_recorder_flushes(cause);
	follow_target();
	counters[COUNTER_THREAD_CPU] = seen.cpu_ns;
	counters[COUNTER_OWN_CPU] = threads_cpu_ns();
}

static void
note_feeds(bool is_running[FEED_COUNT])
{
	store_lock(&session.store);
	for (const struct window *window = session.store.windows;
	     window != NULL; window = window->next) {
		/* The host's sysprof keeps its samples to itself. */
		if (!window->report.running ||
		    window->report.engine == ENGINE_SYSPROF ||
		    window->is_private)
			continue;
		is_running[FEED_CPU] |= window_takes(window, SOURCE_CPU);
		is_running[FEED_WAITS] |= window_takes(window, SOURCE_WAITS);
		is_running[FEED_REQUESTS] |=
			window_kind(window) == KIND_REQUESTS;
	}
	store_unlock(&session.store);
	is_running[FEED_JIT] = jit_recorder_is_running();
}

void
metrics_measure(struct metrics *metrics)
{
	*metrics = (struct metrics){0};
	metrics_count(metrics->counters);
	note_feeds(metrics->is_running);
	memory_glance(&metrics->memory, seen.target);
}

void
metrics_after_fork(void)
{
	seen = (struct seen){0};
}
