/* Packs and unpacks with zlib. Any thread. */
#include "analysis/format/gzip.h"

#include <errno.h>
#include <string.h>

enum {
	/** The largest window; adding 16 asks for gzip's header. */
	GZIP_WINDOW_BITS = MAX_WBITS + 16,
	GZIP_MEMORY_LEVEL = 8,
	STEP = 16 << 10,
};

static bool
gzip_pack(struct gzip *gzip, int flush)
{
	z_stream *stream = &gzip->stream;
	struct buffer *out = gzip->out;
	stream->next_in = (Bytef *)gzip->plain.data;
	stream->avail_in = gzip->plain.size;
	do {
		stream->next_out = buffer_extend(out, STEP);
		if (out->failed)
			return false;
		stream->avail_out = STEP;
		deflate(stream, flush);
		buffer_truncate(out, out->size - stream->avail_out);
	} while (stream->avail_out == 0);
	return true;
}

static bool
gzip_take(struct sink *sink, struct buffer *plain)
{
	(void)plain;
	return gzip_pack((struct gzip *)sink, Z_NO_FLUSH);
}

void
gzip_begin(struct gzip *gzip, struct buffer *out)
{
	*gzip = (struct gzip){{gzip_take, .threshold = STEP},
			      .plain.sink = &gzip->sink,
			      .out = out};
	/* The CPU is the host's, and better compression saves little here. */
	gzip->plain.failed =
		deflateInit2(&gzip->stream, Z_BEST_SPEED, Z_DEFLATED,
			     GZIP_WINDOW_BITS, GZIP_MEMORY_LEVEL,
			     Z_DEFAULT_STRATEGY) != Z_OK;
}

void
gzip_end(struct gzip *gzip)
{
	if (gzip->plain.failed || !gzip_pack(gzip, Z_FINISH))
		gzip->out->failed = true;
	deflateEnd(&gzip->stream);
	buffer_destroy(&gzip->plain);
}

bool
gzip_begins(const void *bytes, size_t size)
{
	return size >= 2 && memcmp(bytes, "\x1f\x8b", 2) == 0;
}

int
gzip_unpack(const void *bytes, size_t size, size_t limit, struct buffer *out,
	    struct error *error)
{
	z_stream stream = {.next_in = (Bytef *)bytes, .avail_in = size};
	int status = inflateInit2(&stream, GZIP_WINDOW_BITS);
	size_t start = out->size;
	while (status == Z_OK && out->size - start <= limit) {
		stream.avail_out = STEP;
		stream.next_out = buffer_extend(out, STEP);
		status = out->failed ? Z_MEM_ERROR
				     : inflate(&stream, Z_NO_FLUSH);
		buffer_truncate(out, out->size - stream.avail_out);
		/* Files that were joined are one file to gzip. */
		if (status == Z_STREAM_END &&
		    gzip_begins(stream.next_in, stream.avail_in))
			status = inflateReset(&stream);
	}
	inflateEnd(&stream);
	if (out->size - start > limit)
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
