/* Tells samples that are missing from a pause, or from pruning. Any thread. */
#pragma once

#include "analysis/archive/segments.h"

/**
 * Takes over a segment's notes, and adds how long its run had lasted at its
 * start, and for how long of that it had just been stopped.
 */
json_t *
gap_add_notes(json_t *notes, int64_t age_ns, int64_t pause_ns);

/** Likewise, from the first part of a merged one. */
json_t *
gap_copy_notes(json_t *notes, const json_t *first);

/** What is missing before a segment, if its run is known up to `known_ns`. */
struct time_span
gap_before(const struct segment *segment, const json_t *notes,
	   int64_t known_ns);

/** Says that the oldest segments are about to be removed on purpose. */
void
gaps_note_pruning(const char *directory);

/** Finds those that reach into a span. The list must be in its first order. */
void
gaps_visit(const struct segments *segments, struct time_span span,
	   void (*visit)(const struct segment *after, struct time_span gap,
			 void *argument),
	   void *argument);
