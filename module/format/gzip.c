/* Packs and unpacks with zlib. Any thread. */
#include "format/gzip.h"

#include <errno.h>
#include <zlib.h>

enum {
	/** The largest window; adding 16 asks for gzip's header. */
	GZIP_WINDOW_BITS = MAX_WBITS + 16,
	GZIP_MEMORY_LEVEL = 8,
	UNPACK_STEP = 64 << 10,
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

int
gzip_unpack(const void *bytes, size_t size, size_t limit, struct buffer *out,
	    struct error *error)
{
	z_stream stream = {.next_in = (Bytef *)bytes, .avail_in = size};
	int status = inflateInit2(&stream, GZIP_WINDOW_BITS);
	while (status == Z_OK && stream.total_out <= limit) {
		stream.avail_out = UNPACK_STEP;
		stream.next_out = buffer_extend(out, UNPACK_STEP);
		status = out->failed ? Z_MEM_ERROR
				     : inflate(&stream, Z_NO_FLUSH);
		buffer_truncate(out, out->size - stream.avail_out);
	}
	inflateEnd(&stream);
	if (stream.total_out > limit)
		return error_set(error, EINVAL,
				 "the file unpacks to more than %zu MiB",
				 limit >> 20);
	if (status == Z_MEM_ERROR)
		return error_out_of_memory(error);
	if (status != Z_STREAM_END)
		return error_set(error, EINVAL,
				 "the gzip file is damaged or cut short");
	return 0;
}
