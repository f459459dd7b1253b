/*
 * The rules, by what they look at. Each adds its findings, or notes in the
 * evidence why it cannot tell. docs/diagnosis.md states their thresholds.
 */
#pragma once

#include "analysis/diagnosis/finding.h"
#include "analysis/diagnosis/threads.h"
#include "analysis/profile/profile.h"

/** Fewer samples than this prove nothing. */
enum { SAMPLES_MIN = 50 };

#define LACK_OF_REQUESTS "no request was seen"

/** One sampled thread, in the evidence's profile of time. */
struct thread_case {
	struct diagnosis *diagnosis;
	const struct profile *profile;
	const struct threads *threads;
	const struct thread_load *load;
	struct attribution *attribution;
	/** Percent of its time in which it ran, or was ready to. */
	double busy;
};

static inline bool
is_of_thread(const struct thread_case *thread,
	     const struct profile_sample *sample)
{
	const struct threads *threads = thread->threads;
	return table_row(&threads->all, threads->labels[sample->labels].load) ==
	       thread->load;
}

/** A finding with the thread's worker and name. */
struct finding
thread_finding(const struct thread_case *thread, enum finding_kind kind,
	       enum precedence precedence);

/** `cpu`, `gc` and `jit`. */
void
check_running(const struct thread_case *thread);

/** `blocked`. */
void
check_blocked(const struct thread_case *thread);

/** All of the above for each sampled thread, and `thread` for the others. */
void
check_threads(struct diagnosis *diagnosis);

/** `waiting` and `slow`. */
void
check_requests(struct diagnosis *diagnosis);

/** `leak`. */
void
check_memory(struct diagnosis *diagnosis);

/**
 * Appends the longest path that holds half of the growth, as `app.cache >
 * upvalue sessions`. Running out of memory fails the buffer.
 */
void
holder_describe(const struct profile *before, const struct profile *after,
		struct buffer *out);
