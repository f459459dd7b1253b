/* Counts and keeps the samples of one profile. Under the store's lock. */
#include "session/store/window.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/os/random.h"
#include "session/interfaces/subject.h"
#include "session/store/label_strings.h"

enum {
	/* Time is kept this finely, and at least to 1/4096 of the age. */
	TIME_STEP_MS = 8,
	TIME_STEPS = 4096,
};

/** Less CPU time than this says nothing. */
#define NOTABLE_NS (100 * NS_PER_MS)

struct window *
window_new(const struct report *report)
{
	enum profile_kind kind = kind_of_origin(report->origin);
	struct window *window =
		calloc(1, sizeof(*window) + kinds[kind]->state_size);
	if (window == NULL)
		return NULL;
	window->report = *report;
	window->sources =
		report->running ? kind_sources(kind, report->clock) : 0;
	window->sites = (struct table){.key_size = sizeof(struct window_sample),
				       .row_size = kinds[kind]->row_size};
	return window;
}

void
window_open(struct window *window, clockid_t thread_clock, int64_t duration_ns)
{
	struct report *report = &window->report;
	report->running = true;
	report->pid = subject->pid();
	gethostname(report->hostname, sizeof(report->hostname) - 1);
	window->opened_ns = clock_ns(CLOCK_MONOTONIC);
	/* Whole, so that a span selects the same samples anywhere. */
	report->started_ns =
		whole_ms(window->opened_ns + wall_clock_offset_ns());
	window->lineage = random_number();
	window->deadline_ns =
		duration_ns > 0 ? window->opened_ns + duration_ns : 0;
	window->thread_clock = thread_clock;
	window->thread_cpu_ns = subject->sampled_cpu_ns(window->thread_clock);
	window->process_cpu_ns = subject->cpu_ns();
	thread_clocks_read(&window->thread_clocks);
}

void
window_reopen(struct window *window, clockid_t thread_clock)
{
	struct report *report = &window->report;
	memmove(window->pauses + 1, window->pauses,
		(PAUSES_MAX - 1) * sizeof(*window->pauses));
	window->pauses[0] =
		(struct pause){window->opened_ns + report->duration_ns,
			       clock_ns(CLOCK_MONOTONIC)};
	report->running = true;
	window->thread_clock = thread_clock;
	window->thread_cpu_ns =
		subject->sampled_cpu_ns(window->thread_clock) - report->cpu_ns;
	window->process_cpu_ns = subject->cpu_ns() - report->cpu_ns -
				 report->other_threads_cpu_ns;
}

void
window_follow_clock(struct window *window)
{
	struct report *report = &window->report;
	if (window->keep_ns == 0)
		return;
	int64_t stepped_ns =
		whole_ms(wall_clock_offset_ns() - window_steady_ns(window, 0));
	if (llabs(stepped_ns - report->stepped_ns) < CLOCK_STEP_MIN_NS)
		return;
	if (llabs(stepped_ns) < CLOCK_STEP_MIN_NS)
		stepped_ns = 0;
	report->started_ns += stepped_ns - report->stepped_ns;
	report->stepped_ns = stepped_ns;
}

void
window_update(struct window *window)
{
	struct report *report = &window->report;
	window_follow_clock(window);
	if (!report->running)
		return;
	const struct host *host = current_host;
	const char *shortfall = host != NULL ? host->shortfall() : NULL;
	if (shortfall != NULL)
		report_warn(report, "%s", shortfall);
	if (kind_of(window)->update != NULL)
		kind_of(window)->update(window);
	label_report_problem(report, window->opened_ns);
	report->duration_ns = clock_ns(CLOCK_MONOTONIC) - window->opened_ns;
	report->cpu_ns = MAX(subject->sampled_cpu_ns(window->thread_clock) -
				     window->thread_cpu_ns,
			     report->cpu_ns);
	int64_t process_ns = subject->cpu_ns() - window->process_cpu_ns;
	report->other_threads_cpu_ns = MAX(process_ns - report->cpu_ns, 0);
	thread_clocks_since(&window->thread_clocks, &report->threads);
}

/** Whether a fifth of the samples that any kernel can give did not come. */
static bool
lacks_samples(const struct report *report)
{
	int64_t gap_ns = MAX(report->interval_ns, kernel_tick_ns());
	int64_t due = (report->cpu_ns - NOTABLE_NS) / gap_ns - 2;
	return due >= 0 && (int64_t)report->samples <= due - due / 5;
}

static void
warn_of_missing_samples(struct report *report)
{
	if (report->samples == 0)
		report_warn(report, report->engine == ENGINE_ASYNC
					    ? "the VM's thread ran but took no "
					      "sample: is SIGPROF blocked?"
					    : "the VM's thread ran, but "
					      "jit.profile took no sample");
	else if (report->engine == ENGINE_ASYNC)
		report_warn(report,
			    "samples came late, so time may be misplaced or "
			    "missing: is the CPU shared with other work, or "
			    "SIGPROF blocked at times?");
}

void
window_warn(const struct window *window, struct report *report)
{
	bool is_time = !report_measure(report)->is_memory;
	if (is_time &&
	    report->other_threads_cpu_ns > MAX(report->cpu_ns, 2 * NOTABLE_NS))
		report_warn(report, WARNING_OTHER_THREADS);
	if (report->dropped > 0)
		report_warn(report,
			    "some samples found no room and show "
			    "as " FRAME_NAME_DROPPED
			    "; raise '%s' or LJPROF_MEMORY_MB",
			    is_time ? "interval" : "every");
	if (is_time && report->engine < ENGINE_SYSPROF &&
	    window_covers_all_vms(window) && lacks_samples(report))
		warn_of_missing_samples(report);
}

uint32_t
window_intervals(const struct window *window, int64_t *remainder_ns,
		 int64_t weight_ns)
{
	if (weight_ns == WEIGHT_ONCE)
		return 1;
	*remainder_ns += weight_ns;
	int64_t count = *remainder_ns / window->report.interval_ns;
	*remainder_ns %= window->report.interval_ns;
	return MIN(count, INT32_MAX);
}

static uint32_t
window_time_ms(const struct window *window, int64_t time_ns)
{
	uint32_t age = MIN(MAX(time_ns - window->opened_ns, 0) / NS_PER_MS,
			   UINT32_MAX);
	uint32_t step = TIME_STEP_MS;
	if (window->keep_ns != 0)
		step = history_step_ms(window);
	while (window->keep_ns == 0 && age / step > 2 * TIME_STEPS)
		step *= 2;
	/* What follows a pause is not rounded into the span before it. */
	int64_t stopped_ms = (window->run.stopped_ns -
			      window_steady_ns(window, window->opened_ns)) /
			     NS_PER_MS;
	int64_t time_ms =
		MAX(age - age % step, age >= stopped_ms ? stopped_ms : 0);
	/* A thread that was held in the handler brings its sample late. */
	return MAX(time_ms, window->run.cut_ms);
}

static bool
can_merge(const struct window_sample *kept, struct window_sample sample)
{
	bool has_room = kept->count <= INT32_MAX &&
			kept->samples + sample.samples <= UINT8_MAX;
	sample.count = kept->count;
	sample.samples = kept->samples;
	return has_room && memcmp(kept, &sample, sizeof(sample)) == 0;
}

bool
window_keep(struct window *window, struct budget *budget,
	    struct window_sample sample)
{
	uint64_t hash =
		hash_mix(sample.stack, (uint64_t)sample.labels << 32 |
					       (uint64_t)sample.trace << 8 |
					       sample.state);
	uint32_t *recent = &window->recent[hash % WINDOW_RECENT_SIZE];
	if (*recent > window->sealed_count &&
	    can_merge(&window->samples[*recent - 1], sample)) {
		window->samples[*recent - 1].count += sample.count;
		window->samples[*recent - 1].samples += sample.samples;
		return true;
	}
	struct window_sample *samples = budget_make_room(
		budget, window->samples, sizeof(sample), window->sample_count,
		&window->sample_capacity);
	if (samples == NULL)
		return false;
	window->samples = samples;
	samples[window->sample_count++] = sample;
	*recent = window->sample_count;
	return true;
}

void
window_sample_count(const struct window_sample *sample, struct report *report)
{
	uint64_t samples = sample->samples;
	report_count(report, sample->state, samples);
	report->overruns += sample->count - samples;
	report->dropped += sample->is_dropped ? samples : 0;
	report->truncated +=
		sample->is_truncated && !sample->is_dropped ? samples : 0;
	report->outside_vm += sample->is_outside_vm ? samples : 0;
}

void
window_add(struct window *window, struct budget *budget,
	   struct window_sample sample, int64_t time_ns)
{
	sample.time_ms = window_time_ms(window, time_ns);
	sample.is_dropped =
		sample.is_dropped || !window_keep(window, budget, sample);
	window_sample_count(&sample, &window->report);
	if (sample.is_dropped)
		window->lost[sample.state] += sample.count;
}

void
window_add_dropped(struct window *window, enum vm_state state, uint64_t samples,
		   int64_t weight_ns)
{
	uint64_t count =
		weight_ns == WEIGHT_ONCE
			? samples
			: window_intervals(window, &window->remainder_ns,
					   weight_ns);
	samples = MIN(samples, count);
	struct report *report = &window->report;
	report_count(report, state, samples);
	report->overruns += count - samples;
	report->dropped += samples;
	window->lost[state] += count;
}

void
window_delete(struct window *window, struct budget *budget)
{
	budget_free(budget, window->samples,
		    window->sample_capacity * sizeof(*window->samples));
	budget->used -= window->file.capacity;
	buffer_destroy(&window->file);
	table_clear(&window->sites);
	if (kind_of(window)->destroy != NULL)
		kind_of(window)->destroy(window);
	free(window);
}
