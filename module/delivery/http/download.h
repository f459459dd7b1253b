/*
 * Passes a large body from the worker, which writes it, to the server's thread,
 * which sends it. They take turns with one buffer, so a slow client holds up
 * the writing and costs no memory.
 */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"

enum body_owner { OWNER_WORKER, OWNER_SERVER, OWNER_NOBODY };

struct download {
	struct sink sink;
	_Atomic uint32_t owner;
	/** Rouses the server's thread. */
	void (*wake)(void);
};

/** Before the job. A body below the threshold is never passed on. */
void
download_begin(struct download *download, struct buffer *body,
	       void (*wake)(void));

/** The server has sent what the buffer holds. */
void
download_ask_for_more(struct download *download);

/** Fails the writing. */
void
download_cancel(struct download *download);

/** Counts the whole bodies that wait for their clients. Either sign. */
void
download_count_held(ssize_t size);
