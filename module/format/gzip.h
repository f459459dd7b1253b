/* Compression in gzip's container. Any thread. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/** Appends `plain`, compressed. A failure of either buffer marks `out`. */
void
gzip_append(struct buffer *out, const struct buffer *plain);

/** Appends what a file holds, which may be `limit` bytes at most. */
int
gzip_unpack(const void *bytes, size_t size, size_t limit, struct buffer *out,
	    struct error *error);
