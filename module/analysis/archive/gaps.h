/* Tells samples that are missing from a pause, or from pruning. Any thread. */
#pragma once

#include "analysis/archive/segments.h"

/** A span of the wall clock. There is none unless it ends after its start. */
struct gap {
	int64_t from_ns, to_ns;
};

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
struct gap
gap_before(const struct segment *segment, const json_t *notes,
	   int64_t known_ns);

/** Says that the oldest segments are about to be removed on purpose. */
void
gaps_note_pruning(const char *directory);

/** Finds those that reach into a span. The list must be in its first order. */
void
gaps_visit(const struct segments *segments, struct gap span,
	   void (*visit)(const struct segment *after, struct gap gap,
			 void *argument),
	   void *argument);
