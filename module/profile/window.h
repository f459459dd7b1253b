/*
 * One profile while it is gathered: a view of the stream of samples at its own
 * interval. Overlapping windows share their stacks. Under the store's lock.
 */
#pragma once

#include "profile/profile.h"
#include "sampler/record.h"

enum { WINDOW_RECENT_SIZE = 1024 };

struct window {
	struct window *next;
	struct report report;
	/** On CLOCK_MONOTONIC. A deadline of 0 is none. */
	int64_t opened_ns, deadline_ns;
	/** The CPU clocks at that moment. */
	clockid_t thread_clock;
	int64_t thread_cpu_ns, process_cpu_ns;
	/** What is left of the weights after the last whole interval. */
	int64_t remainder_ns;
	/** Their stacks are the store's; in mode D they are 0. */
	struct profile_sample *samples;
	uint32_t sample_count, sample_capacity;
	/** Samples before this one have been read, and never change. */
	uint32_t sealed_count;
	/** Where like samples were put last, to merge those close in time. */
	uint32_t recent[WINDOW_RECENT_SIZE];
	/** The counts that found no room. */
	uint64_t lost[VM_STATE_COUNT];
	/** An opened file, or that of an engine which keeps its own samples. */
	struct buffer file;
	/** A window that is being read is not thrown out. */
	int reader_count;
};

static inline enum profile_kind
window_kind(const struct window *window)
{
	return kind_of_origin(window->report.origin);
}

/** Notes the time and the process in a report that has its settings. */
void
window_open(struct window *window, clockid_t thread_clock, int64_t duration_ns);

/** Brings the report's times up to date, while it runs. */
void
window_update(struct window *window);

/** The report with the warnings that its figures call for. */
void
window_report(struct window *window, struct report *report);

/** How many of this window's intervals a weight completes. */
uint32_t
window_intervals(struct window *window, int64_t weight_ns);

/** Counts one sample, and keeps it unless `is_dropped` or there is no room. */
void
window_add(struct window *window, struct budget *budget,
	   const struct sample_record *record, uint32_t stack, uint32_t count,
	   bool is_dropped);

/** Counts samples that never reached the store. */
void
window_add_dropped(struct window *window, enum vm_state state, uint64_t samples,
		   int64_t weight_ns);

void
window_delete(struct window *window, struct budget *budget);
