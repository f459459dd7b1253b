/* Decodes a pprof file by field numbers. Include it after cmocka. */
#pragma once

#include <zlib.h>

#include "analysis/format/cursor.h"
#include "base/buffer.h"

/** The message stays valid until the next call. */
static inline struct cursor
gunzip(const struct buffer *file)
{
	static unsigned char plain[1 << 16];
	z_stream stream = {.next_in = (Bytef *)file->data,
			   .avail_in = file->size,
			   .next_out = plain,
			   .avail_out = sizeof(plain)};
	assert_int_equal(inflateInit2(&stream, MAX_WBITS + 16), Z_OK);
	assert_int_equal(inflate(&stream, Z_FINISH), Z_STREAM_END);
	inflateEnd(&stream);
	return (struct cursor){.next = plain, .left = stream.total_out};
}

/** A field's bytes, or its number in `left`; empty if there is no such one. */
static inline struct cursor
field(struct cursor message, unsigned number, uint64_t index)
{
	while (message.left > 0) {
		uint64_t key = cursor_varint(&message);
		struct cursor value = {.left = cursor_varint(&message)};
		if (key % 8 == 2)
			value.next = cursor_take(&message, value.left);
		assert_false(message.ended);
		if (key / 8 == number && index-- == 0)
			return value;
	}
	return (struct cursor){0};
}
