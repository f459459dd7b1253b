/*
 * The sources of time for another process. The thread ljprof-remote looks at
 * each thread at random moments. The kernel's clocks say how much time it has
 * spent running and blocked, and the looks only decide which stacks get that.
 */
#include <errno.h>
#include <math.h>
#include <sched.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/util.h"
#include "command/remote.h"
#include "command/remote_vm.h"
#include "command/thread_stack.h"
#include "reading/capture/walker.h"

#define REFRESH_PERIOD_NS (100 * NS_PER_MS)
#define EXAMINE_PERIOD_NS (250 * NS_PER_MS)
/** A stop takes about a tenth of this from the thread. */
#define PERIOD_MIN_NS NS_PER_MS

/** The kernel's clock of a running thread is behind by up to a tick. */
#define CLOCK_LAG_NS (10 * NS_PER_MS)
/** From our waking, which may preempt the thread, to our reading the time. */
#define WAKING_NS (NS_PER_MS / 50)

/** Blocked time that no look explains expires after so many. */
enum { PERIODS_OWED_MAX = 20, REFUSALS_MAX = 50 };

enum { CHANCES = 4096, STOPS_REMEMBERED = 128 };

#define SHARE_IN_CALLS_MAX 0.1

/** Under the tree's lock. */
static struct {
	struct background thread;
	struct sampler *sampler;
	/** By source; 0 while it is off. */
	int64_t intervals_ns[SOURCE_WAITS + 1];
	int64_t refresh_at_ns, woken_ns, due_ns;
	/** Of the latest stops. */
	double share_in_calls;
	uint64_t random;
	/** How often in a row a stop has been refused, and to which process. */
	int refusal_count;
	pid_t refusing;
} sampling;

/** Whole intervals, to the nearest. */
static int64_t
weight_of(int64_t owed_ns, enum record_source source)
{
	int64_t interval_ns = sampling.intervals_ns[source];
	return interval_ns != 0 ? MAX(owed_ns + interval_ns / 2, 0) /
					  interval_ns * interval_ns
				: 0;
}

/** How far the samples may be ahead of a thread's CPU clock, or behind it. */
static int64_t
leeway_ns(void)
{
	return CLOCK_LAG_NS + sampling.intervals_ns[SOURCE_CPU];
}

/** One interval, unless that is beyond the leeway: even weights vary least. */
static int64_t
running_weight(const struct remote_thread *thread)
{
	return thread->running_ns < -leeway_ns()
		       ? 0
		       : MAX(weight_of(thread->running_ns - leeway_ns(),
				       SOURCE_CPU),
			     sampling.intervals_ns[SOURCE_CPU]);
}

/** After the thread has been resumed: what is read here seldom changes. */
static void
record(struct process_node *node, struct remote_thread *thread,
       enum thread_state result, const struct sample_labels *labels)
{
	enum record_source source =
		result == THREAD_RUNNING ? SOURCE_CPU : SOURCE_WAITS;
	struct recorder *recorder = sampling.sampler->recorders[source];
	struct walker *walker = node->process.walker;
	struct sample_facts facts = walker->stack.facts;
	int64_t *owed_ns = source == SOURCE_CPU ? &thread->running_ns
						: &thread->blocked_ns,
		weight = source == SOURCE_CPU ? running_weight(thread)
					      : weight_of(*owed_ns, source);
	if (weight == 0)
		return;
	bool is_main = thread->id == node->process.memory.pid;
	recorder_clear(recorder);
	recorder->labels = *labels;
	/* A host's facts are those of its main thread. */
	if (!is_main || result == THREAD_IDLE)
		host_facts_clear(&recorder->labels.host);
	if (process_tree.has_all_threads || !is_main)
		memcpy(recorder->labels.host.thread, thread->name,
		       THREAD_NAME_MAX);
	recorder->labels.host.worker =
		process_tree.has_children ? node->process.memory.pid : 0;
	if (source == SOURCE_CPU) {
		recorder->channel.delay_ns = thread->delay_ns;
		thread->delay_ns = 0;
		recorder_add_stack(recorder, &walker->vm, &walker->stack, 0);
	} else {
		facts = recorder_add_wait(recorder, &walker->vm, &walker->stack,
					  result == THREAD_IDLE);
	}
	recorder_send(recorder, facts, clock_ns(CLOCK_MONOTONIC), weight);
	*owed_ns -= weight;
}

static void
settle_clocks(struct remote_thread *thread, bool is_sampled)
{
	/* After a reading that failed, the next would count the thread's whole
	 * life. */
	bool has_before = thread->seen_ns != 0 && thread->times.cpu_ns != 0;
	struct thread_times now = thread_status_times(&thread->status),
			    before = has_before ? thread->times : now;
	int64_t now_ns = clock_ns(CLOCK_MONOTONIC),
		elapsed_ns =
			thread->seen_ns != 0 ? now_ns - thread->seen_ns : 0,
		cpu_ns = MAX(now.cpu_ns - before.cpu_ns, 0),
		delay_ns = MAX(now.delay_ns - before.delay_ns, 0);
	thread->times = now;
	thread->seen_ns = now_ns;
	process_tree.cpu_ns += cpu_ns;
	if (!is_sampled)
		return;
	process_tree.sampled_cpu_ns += cpu_ns;
	thread->running_ns += cpu_ns;
	thread->delay_ns += delay_ns;
	/* A running thread's clock is up to a tick behind, which evens out. */
	int64_t limit_ns =
		PERIODS_OWED_MAX * MAX(sampling.intervals_ns[SOURCE_WAITS],
				       PERIOD_MIN_NS) +
		elapsed_ns;
	thread->blocked_ns =
		MAX(MIN(thread->blocked_ns + elapsed_ns - cpu_ns - delay_ns,
			limit_ns),
		    -limit_ns);
}

struct visit {
	struct remote_thread *thread;
	bool is_sampled;
	struct sample_labels labels;
};

/** Only now is its clock exact. A stale one would favour what updates it. */
static void
visit_still(struct walker *walker, void *argument)
{
	struct visit *visit = argument;
	settle_clocks(visit->thread, visit->is_sampled);
	sample_labels_read(&visit->labels, walker, 0);
}

static void
sample_thread(struct process_node *node, struct remote_thread *thread)
{
	bool is_sampled = process_tree_samples(node, thread);
	if (!is_sampled && clock_ns(CLOCK_MONOTONIC) < thread->examine_at_ns)
		return;
	thread->examine_at_ns = deadline_in(EXAMINE_PERIOD_NS);
	settle_clocks(thread, is_sampled);
	struct visit visit = {thread, .is_sampled = is_sampled};
	/* Where we never find it on a core, a poor sample is better than none.
	 */
	bool is_overdue = thread->running_ns > PERIODS_OWED_MAX * leeway_ns();
	struct stack_request request = {
		true,
		!is_sampled || weight_of(thread->blocked_ns, SOURCE_WAITS) != 0,
		is_sampled && !is_overdue ? sampling.woken_ns : 0,
		peek_claim_copies(),
		visit_still,
		&visit};
	enum thread_state result =
		thread_stack_read(&node->process, thread, &request);
	if (result == THREAD_UNREAD && errno == EPERM) {
		sampling.refusal_count++;
		sampling.refusing = node->process.memory.pid;
	}
	if (result == THREAD_RUNNING) {
		sampling.refusal_count = 0;
		sampling.share_in_calls +=
			(thread->was_in_call - sampling.share_in_calls) /
			STOPS_REMEMBERED;
	}
	/* After exec(), what we know of its code is wrong. */
	if (result != THREAD_UNREAD &&
	    node->process.walker->stack.facts.is_truncated &&
	    !process_is_same(&node->process))
		sampling.refresh_at_ns = 0;
	else if (result != THREAD_UNREAD && is_sampled)
		record(node, thread, result, &visit.labels);
	peek_release_copies(request.mode);
}

/**
 * One look in each period, at a random place in it. But a stop can cut a system
 * call short, and that pace sees too little of what follows. So where many do
 * end a call, a look is as likely just after another as at any other moment.
 */
static int64_t
next_delay(void)
{
	int64_t period_ns =
			MAX(sampling.intervals_ns[SOURCE_CPU], PERIOD_MIN_NS),
		now = clock_ns(CLOCK_MONOTONIC);
	sampling.random = hash_mix(sampling.random, 1);
	double chance = (double)(sampling.random % CHANCES + 1) / CHANCES;
	if (sampling.share_in_calls > SHARE_IN_CALLS_MAX)
		return (int64_t)(-log(chance) * (double)period_ns) + 1;
	sampling.due_ns = MAX(sampling.due_ns + period_ns, now - period_ns / 2);
	return MAX(sampling.due_ns + (int64_t)(chance * (double)period_ns) -
			   now,
		   1);
}

/**
 * Since Linux 6.12, a thread with a short slice gets a core as soon as it
 * wakes. So we look on time, and a stopped thread does not wait for us.
 */
static void
ask_for_short_slices(void)
{
	struct {
		uint32_t size, policy;
		uint64_t flags;
		int32_t nice;
		uint32_t priority;
		uint64_t slice_ns, deadline_ns, period_ns;
	} settings;
	if (syscall(SYS_sched_getattr, 0, &settings, sizeof(settings), 0) !=
		    0 ||
	    settings.policy != SCHED_OTHER)
		return;
	settings.slice_ns = PERIOD_MIN_NS / 4;
	syscall(SYS_sched_setattr, 0, &settings, 0);
}

static int64_t
sample_all(void *unused)
{
	(void)unused;
	lock_take(&process_tree.lock);
	if (sampling.woken_ns == 0) {
		prctl(PR_SET_TIMERSLACK, 1);
		ask_for_short_slices();
	}
	sampling.woken_ns = clock_ns(CLOCK_MONOTONIC) - WAKING_NS;
	bool is_on = sampling.intervals_ns[SOURCE_CPU] != 0;
	if (is_on && clock_ns(CLOCK_MONOTONIC) >= sampling.refresh_at_ns) {
		process_tree_refresh();
		process_tree.is_followed = true;
		sampling.refresh_at_ns = deadline_in(REFRESH_PERIOD_NS);
	}
	for (struct process_node *node = process_tree.processes;
	     is_on && node != NULL; node = node->next) {
		peek_from(&node->process.memory);
		for (struct remote_thread *thread = node->threads;
		     thread != NULL; thread = thread->next)
			sample_thread(node, thread);
		peek_from(NULL);
	}
	int64_t delay = is_on ? next_delay() : BACKGROUND_DONE;
	lock_release(&process_tree.lock);
	return delay;
}

static void
set_interval(enum record_source source, int64_t interval_ns)
{
	lock_take(&process_tree.lock);
	sampling.intervals_ns[source] = interval_ns;
	sampling.refresh_at_ns = sampling.woken_ns = sampling.refusal_count = 0;
	process_tree.is_followed = false;
	for (struct process_node *node = process_tree.processes; node != NULL;
	     node = node->next) {
		for (struct remote_thread *thread = node->threads;
		     thread != NULL; thread = thread->next)
			thread->seen_ns = thread->running_ns =
				thread->delay_ns = thread->blocked_ns = 0;
	}
	lock_release(&process_tree.lock);
}

static int
running_start(struct sampler *sampler, const struct sampling *wanted,
	      struct error *error)
{
	if (sampling.sampler == NULL)
		sampling.thread = (struct background){"ljprof-remote",
						      .step = sample_all};
	sampling.sampler = sampler;
	set_interval(SOURCE_CPU, wanted->interval);
	return background_wake(&sampling.thread, error);
}

static void
running_stop(struct sampler *sampler)
{
	(void)sampler;
	set_interval(SOURCE_CPU, 0);
}

static int
running_check(struct sampler *sampler, struct error *error)
{
	lock_take(&process_tree.lock);
	int status = process_tree_check(error);
	pid_t refusing =
		sampling.refusal_count > REFUSALS_MAX ? sampling.refusing : 0;
	sampler->warning = remote_vm_warning();
	lock_release(&process_tree.lock);
	return refusing != 0 ? process_explain(refusing, EPERM, error) : status;
}

static int
blocked_start(struct sampler *sampler, const struct sampling *wanted,
	      struct error *error)
{
	(void)error;
	sampler->recorders[SOURCE_WAITS]->salt =
		sampler->recorders[SOURCE_CPU]->salt;
	set_interval(SOURCE_WAITS, wanted->interval);
	return 0;
}

static void
blocked_stop(struct sampler *sampler)
{
	(void)sampler;
	set_interval(SOURCE_WAITS, 0);
}

const struct source remote_source_running = {running_start, running_stop,
					     .check = running_check},
		    remote_source_blocked = {blocked_start,
					     .stop = blocked_stop};
