/*
 * Writes the manual profile to a sysprof file while it runs, so that a killed
 * process leaves all but its last second. The worker writes; the rest is called
 * under the session's lock, but for stream_wait().
 */
#pragma once

#include <sys/stat.h>

#include "format/sysprof.h"
#include "os/worker.h"
#include "store/export.h"

enum stream_phase { STREAM_IDLE, STREAM_RUNNING, STREAM_ENDING };

/** All zeroes is idle. Until it is idle again, the worker owns the fields. */
struct stream {
	_Atomic uint32_t phase;
	struct job job;
	struct store *store;
	struct window *window;
	struct window_mark mark;
	struct sysprof_stream *writer;
	int fd;
	char *path;
	/** By which it is known, should the host close the descriptor. */
	struct stat file;
	/** The first failure; nothing is written after it. */
	struct error failure;
};

/** Begins the file. Follow it with stream_start() unless it fails. */
int
stream_open(struct stream *stream, const char *path, struct error *error);

/** The window is in the store, with a reader for the stream. */
void
stream_start(struct stream *stream, struct store *store, struct window *window);

/** Has the file completed. A failure goes to the window. */
void
stream_end(struct stream *stream);

/** Waits while a file is being completed. */
void
stream_wait(struct stream *stream, int64_t deadline);
