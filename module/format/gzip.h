/* Compression in gzip's container. Any thread. */
#pragma once

#include "base/buffer.h"

/** Appends `plain`, compressed. A failure of either buffer marks `out`. */
void
gzip_append(struct buffer *out, const struct buffer *plain);
