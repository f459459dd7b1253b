/*
 * One profile while it is gathered: a view of the stream of samples at its own
 * interval. Overlapping windows share their stacks. Under the store's lock.
 *
 * A source runs at the finest interval and in the richest mode that any window
 * asks for. Each window divides a sample's nanoseconds by its own interval, and
 * carries the remainder.
 */
#pragma once

#include <time.h>

#include "analysis/profile/profile.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/util.h"
#include "reading/capture/record.h"
#include "session/interfaces/kinds.h"
#include "session/store/thread_clocks.h"

enum { WINDOW_RECENT_SIZE = 1024, PAUSES_MAX = 8 };

/** Like samples, close in time. Its stack and labels are the store's. */
struct window_sample {
	/** 0 in mode D, and when dropped. */
	uint32_t stack;
	uint32_t labels;
	uint32_t time_ms;
	/** The intervals, and the samples that stood for them. */
	uint32_t count;
	uint16_t trace;
	uint8_t samples;
	uint8_t state : 4;
	bool is_truncated : 1, is_outside_vm : 1, is_dropped : 1;
	/** A site of malloc(). Rows are compared as bytes: leave no padding. */
	bool is_native : 1;
};

struct window {
	struct window *next;
	struct report report;
	/** On CLOCK_MONOTONIC. A deadline of 0 is none. */
	int64_t opened_ns, deadline_ns;
	/** The CPU clocks at that moment. */
	clockid_t thread_clock;
	int64_t thread_cpu_ns, process_cpu_ns;
	struct thread_clocks thread_clocks;
	/** A bit for each source that it takes while it runs. */
	uint32_t sources;
	/** Its part of each ring. While it runs, that has no end. */
	uint64_t first[SOURCE_COUNT], end[SOURCE_COUNT];
	/** What is left of the weights after the last whole interval. */
	int64_t remainder_ns;
	struct window_sample *samples;
	uint32_t sample_count, sample_capacity;
	/** Samples before this one have been read, and never change. */
	uint32_t sealed_count;
	/** Where like samples were put last, to merge those close in time. */
	uint32_t recent[WINDOW_RECENT_SIZE];
	/** A bit for each key of which it has an overflow. */
	uint64_t overflowed_keys;
	/** The counts that found no room. */
	uint64_t lost[SAMPLE_STATE_COUNT];
	/** How much is kept, if it looks back as the history does; else 0. */
	int64_t keep_ns;
	/** Its rows before this one are all earlier than that time. */
	uint32_t settled_count, settled_ms;
	/** It has a directory, so what has aged out may be there. */
	bool is_archived;
	/** A later history goes on from it, at another interval or clock. */
	bool is_continued;
	/** The same for all that have gone on from one start. */
	uint64_t lineage;
	/** See struct start_options. */
	bool is_adopted;
	/** The latest times in which it was stopped, on CLOCK_MONOTONIC. */
	struct pause {
		int64_t from_ns, to_ns;
	} pauses[PAUSES_MAX];
	/** What outlasts a pause. Times are steady: see window_steady_ns(). */
	struct {
		/** Its number in the directory, or 0 before it has one. */
		uint32_t number;
		/** How far the directory's steady time is ahead of its own. */
		int64_t lead_ns;
		bool has_lead;
		/** When it was first recorded, and where the last pause began.
		 */
		int64_t began_ns, stopped_ns;
		/** Segments have been cut up to this `time_ms`. */
		uint32_t cut_ms;
	} run;
	/** Writes its `path` file, until that is complete. */
	struct stream *stream;
	/** Of a kind with rows of its own, which begin with a window_sample. */
	struct table sites;
	/** An opened file, or that of an engine which keeps its own samples. */
	struct buffer file;
	/** Why its `path` file is incomplete, if the code is set. */
	struct error file_failure;
	/** It has no id, is in no list, and goes with its last reader. */
	bool is_private;
	/** A window that is being read is not thrown out. */
	int reader_count;
	/** Its kind's. */
	_Alignas(16) char state[];
};

static inline enum profile_kind
window_kind(const struct window *window)
{
	return kind_of_origin(window->report.origin);
}

static inline const struct kind *
kind_of(const struct window *window)
{
	return kinds[window_kind(window)];
}

/** Others, and opened files, have only the first VM. */
static inline bool
window_covers_all_vms(const struct window *window)
{
	return window->sources != 0 &&
	       (window->sources & ~SOURCES_OF_THREAD) == 0;
}

/** Whether it needs the samples of that source. */
static inline bool
window_takes(const struct window *window, enum record_source source)
{
	return window->report.running &&
	       (window->sources & SOURCE_BIT(source)) != 0;
}

/** The history has no age, and keeps time to ten intervals. */
static inline uint32_t
history_step_ms(const struct window *window)
{
	return MIN(10 * window->report.interval_ns / NS_PER_MS, 1000);
}

/**
 * A time on CLOCK_MONOTONIC as the wall clock would have shown it, had it not
 * been stepped since the window opened.
 */
static inline int64_t
window_steady_ns(const struct window *window, int64_t time_ns)
{
	return window->report.started_ns - window->report.stepped_ns + time_ns -
	       window->opened_ns;
}

/* Its samples or its sites, whichever it has. */

static inline uint32_t
window_row_count(const struct window *window)
{
	return window->sample_count + window->sites.count;
}

static inline struct window_sample *
window_row(const struct window *window, uint32_t index)
{
	return window->sites.count > 0 ? table_row(&window->sites, index + 1)
				       : &window->samples[index];
}

/** It takes no sample unless the report is running. NULL for no memory. */
struct window *
window_new(const struct report *report);

/** Notes the time and the process in a report that has its settings. */
void
window_open(struct window *window, clockid_t thread_clock, int64_t duration_ns);

/** Lets a stopped window go on from its figures. */
void
window_reopen(struct window *window, clockid_t thread_clock);

/** Moves a whole history, even a stopped one, with a step of the wall clock. */
void
window_follow_clock(struct window *window);

/** Brings the report's times up to date, while it runs. */
void
window_update(struct window *window);

/** Adds the warnings that a report's figures call for. */
void
window_warn(const struct window *window, struct report *report);

/** How many of its intervals a weight completes; updates the remainder. */
uint32_t
window_intervals(const struct window *window, int64_t *remainder_ns,
		 int64_t weight_ns);

/** Counts a sample, and keeps it unless it is dropped or there is no room. */
void
window_add(struct window *window, struct budget *budget,
	   struct window_sample sample, int64_t time_ns);

/** Keeps it without counting. False for no room. */
bool
window_keep(struct window *window, struct budget *budget,
	    struct window_sample sample);

/** Adds it to a report's counters. */
void
window_sample_count(const struct window_sample *sample, struct report *report);

/** Counts samples that never reached the store. */
void
window_add_dropped(struct window *window, enum vm_state state, uint64_t samples,
		   int64_t weight_ns);

void
window_delete(struct window *window, struct budget *budget);
