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
#include "base/os/subject.h"
#include "base/util.h"
#include "command/adoption.h"
#include "command/look.h"
#include "command/remote.h"
#include "reading/capture/sample_labels.h"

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

/** Under the family's lock. */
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
} watch;

/** Whole intervals, to the nearest. */
static int64_t
weight_of(int64_t owed_ns, enum record_source source)
{
	int64_t interval_ns = watch.intervals_ns[source];
	return interval_ns != 0 ? MAX(owed_ns + interval_ns / 2, 0) /
					  interval_ns * interval_ns
				: 0;
}

/** How far the samples may be ahead of a thread's CPU clock, or behind it. */
static int64_t
leeway_ns(void)
{
	return CLOCK_LAG_NS + watch.intervals_ns[SOURCE_CPU];
}

/** One interval, unless that is beyond the leeway: even weights vary least. */
static int64_t
running_weight(const struct remote_thread *thread)
{
	return thread->running_ns < -leeway_ns()
		       ? 0
		       : MAX(weight_of(thread->running_ns - leeway_ns(),
				       SOURCE_CPU),
			     watch.intervals_ns[SOURCE_CPU]);
}

/** After the thread has been resumed: what is read here seldom changes. */
static void
record(struct member_process *member, struct remote_thread *thread,
       enum look_result result, const struct sample_labels *labels)
{
	const struct family *family = &remote_family;
	enum record_source source =
		result == LOOK_RUNNING ? SOURCE_CPU : SOURCE_WAITS;
	struct recorder *recorder = watch.sampler->recorders[source];
	struct walker *walker = member->process.walker;
	struct sample_facts facts = walker->stack.facts;
	int64_t *owed_ns = source == SOURCE_CPU ? &thread->running_ns
						: &thread->blocked_ns,
		weight = source == SOURCE_CPU ? running_weight(thread)
					      : weight_of(*owed_ns, source);
	if (weight == 0)
		return;
	bool is_main = thread->id == member->process.memory.pid;
	recorder_clear(recorder);
	recorder->labels = *labels;
	/* A host's facts are those of its main thread. */
	if (!is_main || result == LOOK_IDLE)
		host_facts_clear(&recorder->labels.host);
	if (family->has_all_threads || !is_main)
		memcpy(recorder->labels.host.thread, thread->name,
		       THREAD_NAME_MAX);
	recorder->labels.host.worker =
		family->has_children ? member->process.memory.pid : 0;
	if (source == SOURCE_CPU) {
		recorder->channel.delay_ns = thread->delay_ns;
		thread->delay_ns = 0;
		recorder_add_stack(recorder, &walker->vm, &walker->stack, 0);
	} else {
		facts = recorder_add_wait(recorder, &walker->vm, &walker->stack,
					  result == LOOK_IDLE);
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
	subject.cpu_ns += cpu_ns;
	if (!is_sampled)
		return;
	subject.sampled_cpu_ns += cpu_ns;
	thread->running_ns += cpu_ns;
	thread->delay_ns += delay_ns;
	/* A running thread's clock is up to a tick behind, which evens out. */
	int64_t limit_ns =
		PERIODS_OWED_MAX *
			MAX(watch.intervals_ns[SOURCE_WAITS], PERIOD_MIN_NS) +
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
sample_thread(struct member_process *member, struct remote_thread *thread)
{
	bool is_sampled = family_samples(&remote_family, member, thread);
	if (!is_sampled && clock_ns(CLOCK_MONOTONIC) < thread->examine_at_ns)
		return;
	thread->examine_at_ns = deadline_in(EXAMINE_PERIOD_NS);
	settle_clocks(thread, is_sampled);
	struct visit visit = {thread, .is_sampled = is_sampled};
	/* Where we never find it on a core, a poor sample is better than none.
	 */
	bool is_overdue = thread->running_ns > PERIODS_OWED_MAX * leeway_ns();
	struct look look = {
		true,
		!is_sampled || weight_of(thread->blocked_ns, SOURCE_WAITS) != 0,
		is_sampled && !is_overdue ? watch.woken_ns : 0,
		peek_claim_copies(),
		visit_still,
		&visit};
	enum look_result result =
		look_at_thread(&member->process, thread, &look);
	if (result == LOOK_FAILED && errno == EPERM) {
		watch.refusal_count++;
		watch.refusing = member->process.memory.pid;
	}
	if (result == LOOK_RUNNING) {
		watch.refusal_count = 0;
		watch.share_in_calls +=
			(thread->was_in_call - watch.share_in_calls) /
			STOPS_REMEMBERED;
	}
	/* After exec(), what we know of its code is wrong. */
	if (result != LOOK_FAILED &&
	    member->process.walker->stack.facts.is_truncated &&
	    !process_is_same(&member->process))
		watch.refresh_at_ns = 0;
	else if (result != LOOK_FAILED && is_sampled)
		record(member, thread, result, &visit.labels);
	peek_release_copies(look.mode);
}

/**
 * One look in each period, at a random place in it. But a stop can cut a system
 * call short, and that pace sees too little of what follows. So where many do
 * end a call, a look is as likely just after another as at any other moment.
 */
static int64_t
next_delay(void)
{
	int64_t period_ns = MAX(watch.intervals_ns[SOURCE_CPU], PERIOD_MIN_NS),
		now = clock_ns(CLOCK_MONOTONIC);
	watch.random = hash_mix(watch.random, 1);
	double chance = (double)(watch.random % CHANCES + 1) / CHANCES;
	if (watch.share_in_calls > SHARE_IN_CALLS_MAX)
		return (int64_t)(-log(chance) * (double)period_ns) + 1;
	watch.due_ns = MAX(watch.due_ns + period_ns, now - period_ns / 2);
	return MAX(watch.due_ns + (int64_t)(chance * (double)period_ns) - now,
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
watch_step(void *unused)
{
	(void)unused;
	struct family *family = &remote_family;
	lock_take(&family->lock);
	if (watch.woken_ns == 0) {
		prctl(PR_SET_TIMERSLACK, 1);
		ask_for_short_slices();
	}
	watch.woken_ns = clock_ns(CLOCK_MONOTONIC) - WAKING_NS;
	bool is_on = watch.intervals_ns[SOURCE_CPU] != 0;
	if (is_on && clock_ns(CLOCK_MONOTONIC) >= watch.refresh_at_ns) {
		family_refresh(family);
		family->is_followed = true;
		watch.refresh_at_ns = deadline_in(REFRESH_PERIOD_NS);
	}
	for (struct member_process *member = family->members;
	     is_on && member != NULL; member = member->next) {
		peek_from(&member->process.memory);
		for (struct remote_thread *thread = member->threads;
		     thread != NULL; thread = thread->next)
			sample_thread(member, thread);
		peek_from(NULL);
	}
	int64_t delay = is_on ? next_delay() : BACKGROUND_DONE;
	lock_release(&family->lock);
	return delay;
}

static void
set_interval(enum record_source source, int64_t interval_ns)
{
	struct family *family = &remote_family;
	lock_take(&family->lock);
	watch.intervals_ns[source] = interval_ns;
	watch.refresh_at_ns = watch.woken_ns = watch.refusal_count = 0;
	family->is_followed = false;
	for (struct member_process *member = family->members; member != NULL;
	     member = member->next) {
		for (struct remote_thread *thread = member->threads;
		     thread != NULL; thread = thread->next)
			thread->seen_ns = thread->running_ns =
				thread->delay_ns = thread->blocked_ns = 0;
	}
	lock_release(&family->lock);
}

static int
running_start(struct sampler *sampler, const struct sampling *sampling,
	      struct error *error)
{
	if (watch.sampler == NULL)
		watch.thread = (struct background){"ljprof-remote",
						   .step = watch_step};
	watch.sampler = sampler;
	set_interval(SOURCE_CPU, sampling->interval);
	return background_wake(&watch.thread, error);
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
	lock_take(&remote_family.lock);
	int status = family_check(&remote_family, error);
	pid_t refusing =
		watch.refusal_count > REFUSALS_MAX ? watch.refusing : 0;
	sampler->warning = adoption_shortfall();
	lock_release(&remote_family.lock);
	return refusing != 0 ? process_explain(refusing, EPERM, error) : status;
}

static int
blocked_start(struct sampler *sampler, const struct sampling *sampling,
	      struct error *error)
{
	(void)error;
	sampler->recorders[SOURCE_WAITS]->salt =
		sampler->recorders[SOURCE_CPU]->salt;
	set_interval(SOURCE_WAITS, sampling->interval);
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
