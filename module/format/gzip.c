/* Compresses with zlib. Any thread. */
#include "format/gzip.h"

#include <zlib.h>

enum {
	/** The largest window; adding 16 asks for gzip's header. */
	GZIP_WINDOW_BITS = MAX_WBITS + 16,
	GZIP_MEMORY_LEVEL = 8,
};

void
gzip_append(struct buffer *out, const struct buffer *plain)
{
	z_stream stream = {.next_in = (Bytef *)plain->data,
			   .avail_in = plain->size};
	/* The CPU is the host's, and better compression saves little here. */
	if (plain->failed ||
	    deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS,
			 GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK) {
		out->failed = true;
		return;
	}
	stream.avail_out = deflateBound(&stream, plain->size);
	stream.next_out = buffer_extend(out, stream.avail_out);
	if (stream.next_out != NULL &&
	    deflate(&stream, Z_FINISH) == Z_STREAM_END)
		buffer_truncate(out, out->size - stream.avail_out);
	else
		out->failed = true;
	deflateEnd(&stream);
}
