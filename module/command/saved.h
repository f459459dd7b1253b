/* Opens what any server has saved: files, and the directory of a history. Any
 * thread. */
#pragma once

#include "session/query.h"

/** Keeps a saved profile among the others. Takes over the file's bytes. */
int
saved_keep_file(const char *name, struct buffer *file, struct report *report,
		struct error *error);

/** Fills a new profile from the directory. */
int
saved_read_directory(const char *directory, const struct query *query,
		     struct profile *profile, struct error *error);

/** Likewise its slow requests. NULL on failure. */
json_t *
saved_list_directory(const char *directory, struct report *warnings,
		     struct error *error);

/** Makes that directory this process's own stopped history, to be served. */
int
saved_open_directory(const char *directory, const struct query *query,
		     struct error *error);
