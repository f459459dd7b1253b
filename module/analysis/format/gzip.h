/* Compression in gzip's container. Any thread. */
#pragma once

#include <zlib.h>

#include "base/buffer.h"
#include "base/error.h"

struct gzip {
	struct sink sink;
	z_stream stream;
	/** What is appended to the first comes out in the second. */
	struct buffer plain, *out;
};

/** Do not move it before gzip_end(). */
void
gzip_begin(struct gzip *gzip, struct buffer *out);

/** A failure of either buffer marks `out`. */
void
gzip_end(struct gzip *gzip);

bool
gzip_begins(const void *bytes, size_t size);

/** Appends what a file holds, which may be `limit` bytes at most. */
int
gzip_unpack(const void *bytes, size_t size, size_t limit, struct buffer *out,
	    struct error *error);
