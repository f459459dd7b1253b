/* Counts and keeps the samples of one profile. Under the store's lock. */
#include "profile/window.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/util.h"

enum {
	/* Time is kept this finely, and at least to 1/4096 of a profile's age.
	 */
	TIME_STEP_MS = 8,
	TIME_STEPS = 4096,
};

/** Less CPU time than this says nothing. */
#define NOTABLE_NS (100 * NS_PER_MS)

void
window_open(struct window *window, clockid_t thread_clock, int64_t duration_ns)
{
	struct report *report = &window->report;
	report->running = true;
	report->pid = getpid();
	gethostname(report->hostname, sizeof(report->hostname) - 1);
	report->started_ns = clock_ns(CLOCK_REALTIME);
	window->opened_ns = clock_ns(CLOCK_MONOTONIC);
	window->deadline_ns =
		duration_ns > 0 ? window->opened_ns + duration_ns : 0;
	window->thread_clock = thread_clock;
	window->thread_cpu_ns = clock_ns(thread_clock);
	window->process_cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
}

void
window_update(struct window *window)
{
	struct report *report = &window->report;
	if (!report->running)
		return;
	report->duration_ns = clock_ns(CLOCK_MONOTONIC) - window->opened_ns;
	report->cpu_ns =
		MAX(clock_ns(window->thread_clock) - window->thread_cpu_ns,
		    report->cpu_ns);
	int64_t process_ns =
		clock_ns(CLOCK_PROCESS_CPUTIME_ID) - window->process_cpu_ns;
	report->other_threads_cpu_ns = MAX(process_ns - report->cpu_ns, 0);
}

void
window_report(struct window *window, struct report *report)
{
	window_update(window);
	*report = window->report;
	if (report->other_threads_cpu_ns > MAX(report->cpu_ns, 2 * NOTABLE_NS))
		report_warn(report,
			    "other threads used more CPU than the VM's thread, "
			    "and their time is not in the profile");
	if (report->dropped > 0)
		report_warn(
			report,
			"some samples found no room and show "
			"as " FRAME_NAME_DROPPED
			"; use a longer interval or raise LJPROF_MEMORY_MB");
	if (report->samples == 0 && report->engine != ENGINE_SYSPROF &&
	    report->cpu_ns > NOTABLE_NS + 2 * report->interval_ns)
		report_warn(report, report->engine == ENGINE_ASYNC
					    ? "the VM's thread ran but took no "
					      "sample: is SIGPROF blocked?"
					    : "the VM's thread ran, but "
					      "jit.profile took no sample");
}

uint32_t
window_intervals(struct window *window, int64_t weight_ns)
{
	if (weight_ns == WEIGHT_ONCE)
		return 1;
	window->remainder_ns += weight_ns;
	int64_t count = window->remainder_ns / window->report.interval_ns;
	window->remainder_ns %= window->report.interval_ns;
	return MIN(count, INT32_MAX);
}

static uint32_t
window_time_ms(const struct window *window, int64_t time_ns)
{
	uint32_t age = MIN(MAX(time_ns - window->opened_ns, 0) / NS_PER_MS,
			   UINT32_MAX);
	uint32_t step = TIME_STEP_MS;
	while (age / step > 2 * TIME_STEPS)
		step *= 2;
	return age - age % step;
}

static bool
window_keep(struct window *window, struct budget *budget,
	    struct profile_sample sample)
{
	uint64_t hash = hash_mix(sample.stack,
				 (uint64_t)sample.trace << 8 | sample.state);
	uint32_t *recent = &window->recent[hash % WINDOW_RECENT_SIZE];
	if (*recent > window->sealed_count) {
		struct profile_sample *like = &window->samples[*recent - 1];
		if (like->stack == sample.stack &&
		    like->time_ms == sample.time_ms &&
		    like->state == sample.state &&
		    like->trace == sample.trace && like->count <= INT32_MAX) {
			like->count += sample.count;
			return true;
		}
	}
	struct profile_sample *samples = budget_make_room(
		budget, window->samples, sizeof(sample), window->sample_count,
		&window->sample_capacity);
	if (samples == NULL)
		return false;
	window->samples = samples;
	samples[window->sample_count++] = sample;
	*recent = window->sample_count;
	return true;
}

static void
window_count(struct window *window, enum vm_state state, uint64_t samples,
	     uint64_t count, bool is_dropped)
{
	struct report *report = &window->report;
	report->samples += samples;
	report->vmstate[state] += samples;
	report->overruns += count - samples;
	if (is_dropped) {
		report->dropped += samples;
		window->lost[state] += count;
	}
}

void
window_add(struct window *window, struct budget *budget,
	   const struct sample_record *record, uint32_t stack, uint32_t count,
	   bool is_dropped)
{
	const struct sample_facts *facts = &record->facts;
	struct profile_sample sample = {
		.stack = stack,
		.time_ms = window_time_ms(window, record->time_ns),
		.count = count,
		.trace = facts->trace,
		.state = facts->state};
	is_dropped = is_dropped || !window_keep(window, budget, sample);
	window_count(window, facts->state, 1, count, is_dropped);
	window->report.truncated += facts->is_truncated && !is_dropped;
	window->report.outside_vm += facts->is_outside_vm;
}

void
window_add_dropped(struct window *window, enum vm_state state, uint64_t samples,
		   int64_t weight_ns)
{
	uint64_t count = weight_ns == WEIGHT_ONCE
				 ? samples
				 : window_intervals(window, weight_ns);
	window_count(window, state, MIN(samples, count), count, true);
}

void
window_delete(struct window *window, struct budget *budget)
{
	budget_free(budget, window->samples,
		    window->sample_capacity * sizeof(*window->samples));
	budget_free(budget, window->file.data, window->file.capacity);
	free(window);
}
