/* What a rule has to say, before all of it is weighed together. Any thread. */
#pragma once

#include "analysis/diagnosis/blame.h"
#include "analysis/diagnosis/evidence.h"

/** Where several findings have one cause, the first of these explains it. */
enum precedence {
	PRECEDENCE_LEAK,
	PRECEDENCE_BLOCKED,
	PRECEDENCE_UNCOMPILED,
	PRECEDENCE_GC,
	PRECEDENCE_STITCHED,
	PRECEDENCE_CPU,
	PRECEDENCE_REQUESTS
};

/** What the function does with the time. Two of these are two causes. */
enum activity { ACTIVITY_RUNS, ACTIVITY_BLOCKS, ACTIVITY_WAITS };

struct finding {
	enum finding_kind kind;
	enum precedence precedence;
	enum activity activity;
	struct hotspot hotspot;
	/** Percent of what the summary names. */
	double share;
	/**
	 * Orders the findings: 0 to 1 for a part of the requests' time, 1 to 2
	 * for a part of a thread's, and 2 to 3 for a part of a leak.
	 */
	double severity;
	/** Its evidence, and for the Lua heap the measure to show. */
	enum evidence_part part;
	enum profile_measure measure;
	/** Set where a profile has several. */
	int worker;
	const char *thread;
	/** No request has asked for this work. */
	bool is_background;
	struct buffer summary, advice;
};

/** What the rules have found so far in one body of evidence. */
struct diagnosis {
	struct evidence *evidence;
	/**
	 * Arrays: the findings, and how busy each sampled thread was. NULL once
	 * memory has run out.
	 */
	json_t *findings, *loads;
	/** Of the busiest of those threads, in percent. */
	double busy;
};

/** Takes over the texts. */
void
diagnosis_add(struct diagnosis *diagnosis, struct finding *finding);

void
diagnosis_fail(struct diagnosis *diagnosis);

/**
 * Appends `score (app.lua:42)`, with the heaviest line, and then the library
 * beneath it: `, in its call of string.gsub`.
 */
void
hotspot_describe(const struct hotspot *hotspot, struct buffer *out);

/** The length of a function's name, without a Lua function's place. */
int
bare_name_length(const struct profile *profile, uint32_t function);

static inline double
percent(double part, double whole)
{
	return whole > 0 && part > 0 ? 100 * (part < whole ? part / whole : 1)
				     : 0;
}
