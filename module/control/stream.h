/*
 * Writes the manual profile to a sysprof file while it runs, so that a killed
 * process leaves all but its last second. Any thread, without the store's
 * locks.
 */
#pragma once

#include "format/sysprof.h"
#include "store/export.h"

struct stream {
	pthread_mutex_t lock;
	/** NULL while there is no file. */
	struct sysprof_stream *writer;
	struct window *window;
	struct window_mark mark;
	int fd;
	char *path;
	int64_t due_ns;
	/** The first failure; nothing is written after it. */
	struct error failure;
};

void
stream_init(struct stream *stream);

/** The window must stay in the store until stream_close(). */
int
stream_open(struct stream *stream, const char *path, struct window *window,
	    struct error *error);

/** Writes the new samples, if a file is open and it is time. */
void
stream_flush(struct stream *stream, struct store *store);

/** Completes the file, if it is this window's. Fails if any write has. */
int
stream_close(struct stream *stream, struct store *store,
	     const struct window *window, struct error *error);
