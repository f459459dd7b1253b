/*
 * Charges the time in which the VM's thread neither ran nor waited for a CPU to
 * the places where it is found blocked. Runs on the thread ljprof-waits.
 */
#include "sampler/waits.h"

#include <errno.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/util.h"
#include "capture/sample_labels.h"
#include "os/background.h"
#include "os/pages.h"
#include "sampler/thread_status.h"

/** A look takes tens of microseconds, and a wake-up more. */
#define PERIOD_MIN_NS NS_PER_MS

/**
 * Time that no look explains, such as what a hypervisor takes, expires after so
 * many.
 */
enum { PERIODS_OWED_MAX = 20 };

static struct background watcher;
static pthread_mutex_t lock;

static struct {
	bool is_active;
	struct sampling sampling;
	struct channel *running;
	struct walker *walker;
	struct thread_status status;
	/**
	 * The account: wall time less CPU time less delay, up to which it is
	 * settled.
	 */
	int64_t charged_ns, delay_ns;
	/**
	 * The CPU clock when the recorder's sample was taken; unchanged, it
	 * still holds.
	 */
	int64_t seen_cpu_ns;
	struct sample_facts facts;
	uint64_t random;
} waits;

/**
 * Others may wait for one descriptor in poll(), but only a loop has an epoll
 * set.
 */
static bool
is_idle(long call, bool has_lua)
{
#if defined(__x86_64__)
	enum { EPOLL_PWAIT2 = 441 };
	if (call == SYS_epoll_wait || call == SYS_epoll_pwait ||
	    call == EPOLL_PWAIT2)
		return true;
	return !has_lua && (call == SYS_poll || call == SYS_ppoll ||
			    call == SYS_select || call == SYS_pselect6);
#else
	(void)call;
	return !has_lua;
#endif
}

static void
record_wait(struct recorder *recorder, struct walker *walker, long call)
{
	if (is_idle(call, walker->has_met_lua)) {
		waits.facts = (struct sample_facts){.state = VM_INTERP,
						    .is_outside_vm = true};
		recorder_add_marker(recorder, FRAME_IDLE, VM_INTERP);
		return;
	}
	waits.facts = walker->stack.facts;
	waits.facts.leaf++;
	recorder_add_marker(recorder, FRAME_BLOCKED, VM_INTERP);
	recorder_add_stack(recorder, &walker->vm, &walker->stack, 0);
	sample_labels_read(&recorder->labels, walker);
}

/** Puts the thread's place into the recorder, if it is blocked throughout. */
static bool
look(void)
{
	clockid_t clock = waits.sampling.target->cpu_clock;
	struct registers registers;
	long call;
	waits.seen_cpu_ns = -1;
	int64_t cpu_ns = clock_ns(clock);
	if (!thread_status_blocked(&waits.status, &registers, &call))
		return false;
	recorder_clear(waits.sampling.recorder);
	peek_forget_copies();
	walker_run(waits.walker, PEEK_BY_COPY, registers);
	/* Twice, since recording defines functions for good. */
	if (clock_ns(clock) != cpu_ns)
		return false;
	record_wait(waits.sampling.recorder, waits.walker, call);
	if (clock_ns(clock) != cpu_ns)
		return false;
	waits.seen_cpu_ns = cpu_ns;
	return true;
}

/**
 * A thread that has been woken stands still until it gets a CPU, and the kernel
 * reports that delay only afterwards.
 */
static bool
is_still_blocked(void)
{
	struct registers registers;
	long call;
	return thread_status_blocked(&waits.status, &registers, &call);
}

static void
settle(int64_t period_ns)
{
	int64_t interval_ns = waits.sampling.interval_ns;
	int64_t now = clock_ns(CLOCK_MONOTONIC),
		cpu_ns = clock_ns(waits.sampling.target->cpu_clock);
	bool has_moved = cpu_ns != waits.seen_cpu_ns;
	if (has_moved) {
		int64_t delay_ns = MAX(thread_status_delay_ns(&waits.status),
				       waits.delay_ns);
		waits.running->delay_ns += delay_ns - waits.delay_ns;
		waits.delay_ns = delay_ns;
	}
	int64_t owed_ns = now - cpu_ns - waits.delay_ns - waits.charged_ns;
	/*
	 * To the nearest interval, so that a short wait is not always last in
	 * line.
	 */
	int64_t weight =
		(owed_ns + interval_ns / 2) / interval_ns * interval_ns;
	if (weight > 0 && (has_moved ? look() : is_still_blocked())) {
		if (!recorder_send(waits.sampling.recorder, waits.facts, now,
				   weight))
			waits.seen_cpu_ns = -1;
		waits.charged_ns += weight;
	} else if (owed_ns > PERIODS_OWED_MAX * period_ns) {
		waits.charged_ns += owed_ns - PERIODS_OWED_MAX * period_ns;
	} else if (owed_ns < -period_ns) {
		waits.charged_ns += owed_ns + period_ns;
	}
}

static int64_t
waits_step(void)
{
	pthread_mutex_lock(&lock);
	int64_t period_ns = MAX(waits.sampling.interval_ns, PERIOD_MIN_NS),
		delay = BACKGROUND_DONE;
	if (waits.is_active) {
		settle(period_ns);
		/*
		 * At random, so as not to keep step with the application's
		 * timers.
		 */
		waits.random = hash_mix(waits.random, 1);
		delay = period_ns / 2 + (int64_t)(waits.random % period_ns);
	}
	pthread_mutex_unlock(&lock);
	return delay;
}

int
waits_start(const struct sampling *sampling, struct channel *running,
	    struct error *error)
{
	pthread_mutex_lock(&lock);
	if (waits.walker == NULL)
		waits.walker = pages_map(sizeof(*waits.walker));
	int status = thread_status_open(&waits.status,
					sampling->target->thread_id, error);
	if (status != 0) {
		struct error cause = *error;
		error_set(error, ENOTSUP,
			  "the wall clock does not work here: %s",
			  cause.message);
	} else {
		status = waits.walker != NULL ? background_wake(&watcher, error)
					      : error_out_of_memory(error);
	}
	waits.is_active = status == 0;
	if (waits.is_active) {
		waits.sampling = *sampling;
		waits.running = running;
		running->delay_ns = 0;
		waits.delay_ns = thread_status_delay_ns(&waits.status);
		waits.walker->vm = sampling->target->vm;
		waits.seen_cpu_ns = -1;
		waits.charged_ns = clock_ns(CLOCK_MONOTONIC) -
				   clock_ns(sampling->target->cpu_clock) -
				   waits.delay_ns;
	} else {
		thread_status_close(&waits.status);
	}
	pthread_mutex_unlock(&lock);
	return status;
}

void
waits_stop(void)
{
	struct error ignored;
	pthread_mutex_lock(&lock);
	if (waits.is_active) {
		waits.is_active = false;
		thread_status_close(&waits.status);
		/* It may be asleep for a long interval. */
		background_wake(&watcher, &ignored);
	}
	pthread_mutex_unlock(&lock);
}

static void
waits_reset(void)
{
	waits.is_active = false;
	pthread_mutex_init(&lock, NULL);
	background_init(&watcher, "ljprof-waits", waits_step);
}

__attribute__((constructor)) static void
waits_on_load(void)
{
	waits_reset();
	pthread_atfork(NULL, NULL, waits_reset);
}
