/* Reads the history and slow requests from memory and disk. Any thread. */
#pragma once

#include "analysis/archive/reading.h"
#include "session/query.h"
#include "session/store/window.h"

/* The caller is a reader of the window, and the profile has its report. */

int
past_export_span(struct window *history, const struct query *query,
		 struct profile *profile, struct error *error);

int
past_export_requests(struct window *window, const struct query *query,
		     struct profile *profile, struct error *error);

/** NULL on failure. */
json_t *
past_list_requests(const struct query *query, struct error *error);

/**
 * Takes over a list, and appends the directory's notes of that name. A disk
 * that has stalled costs only a warning. NULL on failure.
 */
json_t *
past_add_notes(json_t *list, const struct selection *selection,
	       const char *note, struct report *warnings, struct error *error);

/** The profile may be new. */
int
past_add_archived(struct selection *selection, const struct query *query,
		  struct profile *profile, struct error *error);

/** Of all segments, selected or not. ENOENT if there is none. */
int
past_find_span(const struct selection *selection, struct time_span *span,
	       struct error *error);

/** Fails, and says what span the directory has. */
int
past_refuse_span(const struct selection *selection, struct error *error);

/** The history's points in the query's range. NULL on failure. */
json_t *
memory_history(const struct query *query, struct error *error);
