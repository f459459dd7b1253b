/*
 * The source of the wall clock. It charges the time in which the VM's thread
 * neither ran nor waited for a CPU to the places where it is found blocked.
 * The thread ljprof-waits looks through /proc, so that no signal cuts a system
 * call short.
 */
#include <errno.h>

#include "base/clock.h"
#include "base/util.h"
#include "reading/capture/walker.h"
#include "reading/labels/coroutine_labels.h"
#include "session/sampler/sampler.h"

/** A look takes tens of microseconds, and a wake-up more. */
#define PERIOD_MIN_NS NS_PER_MS

/** We do not do it ourselves: it opens the host's memory to its new user. */
#define CURE_FOR_ACCESS                                                        \
	"; after a change of user, set coredump = true in Tarantool, or call " \
	"prctl(PR_SET_DUMPABLE, 1)"

/**
 * Time that so many looks do not explain, such as what a hypervisor takes,
 * counts as a wait for a CPU. One look is too few: after a freeze, the thread
 * is likely to be running.
 */
enum { PERIODS_OWED_MAX = 20 };

static void
record_wait(struct sampler *sampler, long call)
{
	struct waits *waits = &sampler->waits;
	struct recorder *recorder = sampler->recorders[SOURCE_WAITS];
	struct walker *walker = sampler->walkers[SOURCE_WAITS];
	/* Lua code that polls holds up the loop that has called it. */
	bool is_idle = arch_call_polls(call) && !walker->has_met_lua;
	waits->facts = recorder_add_wait(recorder, &walker->vm, &walker->stack,
					 is_idle);
	if (!is_idle)
		sample_labels_read(&recorder->labels, walker, 0);
}

/** Puts the thread's place into the recorder, if it is blocked throughout. */
static bool
look(struct sampler *sampler)
{
	struct waits *waits = &sampler->waits;
	clockid_t clock = sampler->target.cpu_clock;
	struct registers registers;
	long call;
	waits->seen_cpu_ns = -1;
	int64_t cpu_ns = clock_ns(clock);
	if (!thread_status_blocked(&waits->status, &registers, &call))
		return false;
	recorder_clear(sampler->recorders[SOURCE_WAITS]);
	enum peek_mode mode = peek_claim_copies();
	walker_run(sampler->walkers[SOURCE_WAITS], mode, registers);
	/* Twice, since recording defines functions for good. */
	bool has_moved = clock_ns(clock) != cpu_ns;
	if (!has_moved)
		record_wait(sampler, call);
	peek_release_copies(mode);
	if (has_moved || clock_ns(clock) != cpu_ns)
		return false;
	waits->seen_cpu_ns = cpu_ns;
	return true;
}

/**
 * A thread that has been woken stands still until it gets a CPU, and the kernel
 * reports that delay only afterwards.
 */
static bool
is_still_blocked(struct waits *waits)
{
	struct registers registers;
	long call;
	return thread_status_blocked(&waits->status, &registers, &call);
}

static void
settle(struct sampler *sampler, int64_t period_ns)
{
	struct waits *waits = &sampler->waits;
	int64_t interval_ns = waits->interval_ns;
	int64_t now = clock_ns(CLOCK_MONOTONIC),
		cpu_ns = clock_ns(sampler->target.cpu_clock);
	bool has_moved = cpu_ns != waits->seen_cpu_ns;
	if (has_moved) {
		int64_t delay_ns =
			MAX(thread_status_times(&waits->status).delay_ns,
			    waits->delay_ns);
		/* The wait for a CPU goes to the next sample of CPU time. */
		sampler->recorders[SOURCE_CPU]->channel.delay_ns +=
			delay_ns - waits->delay_ns;
		/* A request is still parked while the thread waits to be woken.
		 */
		if (labels_mark_requests &&
		    delay_ns - waits->delay_ns > period_ns / 16)
			sampler->recorders[SOURCE_CPU]->channel.preempted_ns +=
				thread_status_preempted_ns(
					&waits->status,
					delay_ns - waits->delay_ns);
		waits->delay_ns = delay_ns;
	}
	/* Readings from both sides of a hold-up would not add up. */
	if (clock_ns(CLOCK_MONOTONIC) - now > period_ns)
		return;
	int64_t owed_ns = now - cpu_ns - waits->delay_ns - waits->charged_ns;
	/*
	 * To the nearest interval, so that a short wait is not always last in
	 * line.
	 */
	int64_t weight =
		(owed_ns + interval_ns / 2) / interval_ns * interval_ns;
	if (weight > 0 &&
	    (has_moved ? look(sampler) : is_still_blocked(waits))) {
		if (!recorder_send(sampler->recorders[SOURCE_WAITS],
				   waits->facts, now, weight))
			waits->seen_cpu_ns = -1;
		waits->charged_ns += weight;
	} else if (owed_ns > PERIODS_OWED_MAX * period_ns) {
		/* Until the thread runs, it may be a delay yet to be reported.
		 */
		waits->vain_look_count += cpu_ns != waits->vain_cpu_ns;
		waits->vain_cpu_ns = cpu_ns;
		if (waits->vain_look_count <= PERIODS_OWED_MAX)
			return;
		sampler->recorders[SOURCE_CPU]->channel.delay_ns += owed_ns;
		waits->charged_ns += owed_ns;
	} else if (owed_ns < -period_ns) {
		waits->charged_ns += owed_ns + period_ns;
	}
	waits->vain_look_count = 0;
}

static int64_t
waits_step(void *argument)
{
	struct sampler *sampler = argument;
	struct waits *waits = &sampler->waits;
	int64_t delay =
		waits->interval_ns != 0 ? PERIOD_MIN_NS : BACKGROUND_DONE;
	if (gate_enter(&waits->gate)) {
		int64_t period_ns = MAX(waits->interval_ns, PERIOD_MIN_NS);
		settle(sampler, period_ns);
		/* At random, so as not to keep step with the host's timers. */
		waits->random = hash_mix(waits->random, 1);
		delay = period_ns / 2 + (int64_t)(waits->random % period_ns);
	}
	gate_leave(&waits->gate);
	return delay;
}

static void
waits_stop(struct sampler *sampler)
{
	struct error ignored;
	thread_status_close(&sampler->waits.status);
	sampler->waits.interval_ns = 0;
	/* It may be asleep for a long interval. */
	background_wake(&sampler->waits.watcher, &ignored);
}

static int
waits_start(struct sampler *sampler, const struct sampling *sampling,
	    struct error *error)
{
	struct waits *waits = &sampler->waits;
	struct error cause;
	if (thread_status_open(&waits->status, 0, sampler->target.thread_id,
			       &cause) != 0) {
		thread_status_close(&waits->status);
		return error_set(error, ENOTSUP,
				 "the wall clock does not work here: %s%s",
				 cause.message,
				 cause.code == EACCES ? CURE_FOR_ACCESS : "");
	}
	struct recorder *cpu = sampler->recorders[SOURCE_CPU];
	sampler->recorders[SOURCE_WAITS]->salt = cpu->salt;
	cpu->channel.delay_ns = cpu->channel.preempted_ns = 0;
	waits->interval_ns = sampling->interval;
	waits->delay_ns = thread_status_times(&waits->status).delay_ns;
	waits->seen_cpu_ns = -1;
	waits->charged_ns = clock_ns(CLOCK_MONOTONIC) -
			    clock_ns(sampler->target.cpu_clock) -
			    waits->delay_ns;
	if (waits->watcher.step == NULL)
		waits->watcher = (struct background){"ljprof-waits", waits_step,
						     .argument = sampler};
	sampler->gates[SOURCE_WAITS] = &waits->gate;
	waits->gate.is_open = true;
	if (background_wake(&waits->watcher, error) == 0)
		return 0;
	waits->gate.is_open = false;
	waits_stop(sampler);
	return -1;
}

static int
waits_change(struct sampler *sampler, const struct sampling *sampling,
	     struct error *error)
{
	sampler->waits.interval_ns = sampling->interval;
	return background_wake(&sampler->waits.watcher, error);
}

const struct source source_waits = {waits_start, waits_stop,
				    .change = waits_change};
