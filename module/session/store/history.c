/* Selects from the history, and ages it. Under the store's lock. */
#include "session/store/history.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/util.h"

enum { SLACK_PARTS = 16, SHRINK_PARTS = 8, SPAN_TEXT_MAX = 96 };

void
history_count(const struct window_sample *sample, struct report *report)
{
	window_sample_count(sample, report);
	report->cpu_ns += state_is_wait(sample->state)
				  ? 0
				  : sample->count * report->interval_ns;
}

/** Makes a whole window's report that of a range, without its samples. */
static void
narrow(const struct window *window, struct window_range range,
       struct report *report)
{
	int64_t from_ns = range.from_ms * NS_PER_MS;
	int64_t duration_ns = MAX(
		MIN(range.to_ms * NS_PER_MS, report->duration_ns) - from_ns, 0);
	report_set_duration(report, duration_ns);
	report->started_ns += from_ns;
	thread_clocks_between(window->opened_ns + from_ns,
			      window->opened_ns + from_ns + duration_ns,
			      &report->threads);
	report->cpu_ns = 0;
	report_clear_counters(report);
	/* What found no room has no time, and counts as the latest. */
	for (int state = 0;
	     range.to_ms == UINT32_MAX && state < SAMPLE_STATE_COUNT; state++) {
		report_count(report, state, window->lost[state]);
		report->dropped += window->lost[state];
	}
}

static const char *
describe_span(int64_t from_ns, int64_t to_ns, char text[SPAN_TEXT_MAX])
{
	int64_t from = (from_ns + NS_PER_SECOND - 1) / NS_PER_SECOND,
		now = clock_ns(CLOCK_REALTIME);
	snprintf(text, SPAN_TEXT_MAX,
		 "from=%" PRId64 " to=%" PRId64 ", which is from %" PRId64
		 " to %" PRId64 " s ago",
		 from, MAX(to_ns / NS_PER_SECOND, from),
		 (now - from_ns) / NS_PER_SECOND,
		 (now - to_ns) / NS_PER_SECOND);
	return text;
}

static void
warn_of_pauses(const struct window *window, int64_t from_ns,
	       struct report *report)
{
	int64_t to_ns = from_ns + report->duration_ns, paused_ns = 0;
	for (const struct pause *at = window->pauses;
	     at < window->pauses + PAUSES_MAX; at++)
		paused_ns += MAX(
			MIN(at->to_ns, to_ns) - MAX(at->from_ns, from_ns), 0);
	if (paused_ns >= MIN(NS_PER_SECOND, report->duration_ns / 2 + 1))
		report_warn(report,
			    "the history was stopped for %.1f s of this window",
			    (double)paused_ns / NS_PER_SECOND);
}

int
history_select(const struct window *window, int64_t from_ns, int64_t to_ns,
	       struct window_range *range, struct report *report,
	       struct error *error)
{
	char text[SPAN_TEXT_MAX];
	int64_t start_ns = report->started_ns,
		end_ns = start_ns + report->duration_ns;
	int64_t oldest_ns = MAX(start_ns, end_ns - window->keep_ns);
	if ((to_ns != 0 && to_ns <= oldest_ns) || from_ns >= end_ns)
		return error_set(
			error, ENOENT, "that window %s; the history keeps %s",
			from_ns >= end_ns
				? "is later than the last sample"
				: "has aged out, or is from before the start",
			describe_span(oldest_ns, end_ns, text));
	if (from_ns != 0 && from_ns < oldest_ns && !window->is_archived)
		report_warn(report,
			    "the window begins too early; the history keeps %s",
			    describe_span(oldest_ns, end_ns, text));
	range->from_ms = (MAX(from_ns, oldest_ns) - start_ns) / NS_PER_MS;
	range->to_ms = to_ns != 0 && to_ns < end_ns
			       ? (to_ns - start_ns) / NS_PER_MS
			       : UINT32_MAX;
	narrow(window, *range, report);
	warn_of_pauses(window, window->opened_ns + range->from_ms * NS_PER_MS,
		       report);
	return 0;
}

uint32_t
history_first_row(struct window *window, struct window_range range)
{
	if (range.from_ms < window->settled_ms)
		return 0;
	window->settled_ms = range.from_ms;
	while (window->settled_count < window->sample_count &&
	       window->samples[window->settled_count].time_ms < range.from_ms)
		window->settled_count++;
	return window->settled_count;
}

void
history_begin_at(struct window *window, uint32_t time_ms,
		 const struct report *kept)
{
	struct report *report = &window->report, before = *report;
	narrow(window, (struct window_range){time_ms, UINT32_MAX}, report);
	report_add_counters(report, kept);
	window->opened_ns += time_ms * NS_PER_MS;
	thread_clocks_at(window->opened_ns, &window->thread_clocks);
	window->thread_cpu_ns += before.cpu_ns - report->cpu_ns;
	window->process_cpu_ns += before.cpu_ns - report->cpu_ns +
				  before.other_threads_cpu_ns -
				  report->other_threads_cpu_ns;
}

void
history_drop_rows(struct window *window, struct budget *budget,
		  uint32_t time_ms, struct report *kept)
{
	*kept = (struct report){.interval_ns = window->report.interval_ns};
	uint32_t count = 0;
	for (uint32_t i = 0; i < window->sample_count; i++) {
		if (window->samples[i].time_ms < time_ms)
			continue;
		history_count(&window->samples[i], kept);
		window->samples[count] = window->samples[i];
		window->samples[count++].time_ms -= time_ms;
	}
	window->sample_count = window->sealed_count = count;
	window->settled_count = window->settled_ms = 0;
	memset(window->recent, 0, sizeof(window->recent));
	uint32_t capacity =
		MIN(count + count / SHRINK_PARTS + 1, window->sample_capacity);
	struct window_sample *samples =
		capacity == 0 ? NULL
			      : budget_resize(budget, window->samples,
					      window->sample_capacity *
						      sizeof(*samples),
					      capacity * sizeof(*samples));
	if (samples != NULL) {
		window->samples = samples;
		window->sample_capacity = capacity;
	}
}

/** Gives what was lost the present time, so that it ages like the rest. */
static void
keep_lost(struct window *window, struct budget *budget)
{
	for (int state = 0; state < SAMPLE_STATE_COUNT; state++) {
		while (window->lost[state] > 0) {
			uint8_t count = MIN(window->lost[state], UINT8_MAX);
			struct window_sample sample = {
				.time_ms =
					window->report.duration_ns / NS_PER_MS,
				.count = count,
				.samples = count,
				.state = state,
				.is_dropped = true};
			if (!window_keep(window, budget, sample))
				return;
			window->lost[state] -= count;
		}
	}
}

uint32_t
history_aged_ms(struct window *window, struct budget *budget)
{
	window_update(window);
	keep_lost(window, budget);
	int64_t surplus_ns = window->report.duration_ns - window->keep_ns;
	if (surplus_ns < MAX(window->keep_ns / SLACK_PARTS, NS_PER_SECOND))
		return 0;
	/* Whole seconds leave the steps of time where they are. */
	return MIN(surplus_ns / NS_PER_SECOND * 1000, UINT32_MAX);
}

uint32_t
history_eighth_ms(struct window *window)
{
	if (window->sample_count < SHRINK_PARTS)
		return 0;
	window_update(window);
	uint32_t time_ms =
		window->samples[window->sample_count / SHRINK_PARTS].time_ms +
		1;
	return MIN(time_ms, window->report.duration_ns / NS_PER_MS);
}
