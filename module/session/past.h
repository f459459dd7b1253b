/* Reads the history and slow requests from memory and disk alike. Any thread.
 */
#pragma once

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
past_list_requests(struct window *window, const struct query *query,
		   struct error *error);

/**
 * Takes over a list, and appends that of the directory, which is NULL after
 * `error`. A disk that has stalled costs only a warning. NULL on failure.
 */
json_t *
past_join_lists(json_t *list, json_t *archived, const struct query *query,
		struct error *error);

/** Fills a new profile from the directory of any server, for the command. */
int
past_read_directory(const char *directory, const struct query *query,
		    struct profile *profile, struct error *error);

/** Makes that directory this process's own stopped history, to be served. */
int
past_open_directory(const char *directory, const struct query *query,
		    struct error *error);
