/* The file format of Tarantool's misc.sysprof. Any thread. */
#pragma once

#include "analysis/profile/profile.h"
#include "base/error.h"

void
sysprof_write(const struct profile *profile, struct buffer *out);

/** Writes one file from a profile that arrives in parts. */
struct sysprof_stream;

/** Appends the bytes that start every file. NULL when out of memory. */
struct sysprof_stream *
sysprof_stream_begin(struct buffer *out);

/** The first part's names form the symbol table; later ones come as events. */
void
sysprof_stream_add(struct sysprof_stream *stream, const struct profile *part,
		   struct buffer *out);

/** Appends the end of the file, and frees the stream. */
void
sysprof_stream_end(struct sysprof_stream *stream, struct buffer *out);

/** The name of a built-in function in the writer's build, or NULL. */
typedef const char *
builtin_namer(unsigned id);

/**
 * Adds the samples of a file to a new profile and counts them in its report.
 * A file that ends early gives what it has, with a warning. `name_builtin`
 * may be NULL.
 */
int
sysprof_read(const void *bytes, size_t size, builtin_namer *name_builtin,
	     struct profile *profile, struct error *error);

/**
 * Appends the offset of each chunk's name, as a size_t, and cuts off a last
 * record that is incomplete.
 */
int
sysprof_find_chunks(struct buffer *file, struct buffer *offsets,
		    struct error *error);

/** Puts hashes in place of hidden source. A failure leaves the file empty. */
int
sysprof_hide_sources(struct buffer *file, struct error *error);
