/*
 * A growing run of bytes. Any thread. A failed allocation is remembered, so
 * a writer appends without checks and tests `failed` once at the end.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/** All zeroes is an empty buffer. A NUL always follows the bytes. */
struct buffer {
	char *data;
	size_t size;
	size_t capacity;
	bool failed;
};

/** No export is worth more of the host's memory than this. */
enum { BUFFER_SIZE_MAX = 512 << 20 };

/** Adds `size` bytes for the caller to fill, or returns NULL. */
void *
buffer_extend(struct buffer *buffer, size_t size);

void
buffer_append(struct buffer *buffer, const void *bytes, size_t size);

void
buffer_puts(struct buffer *buffer, const char *text);

void
buffer_putc(struct buffer *buffer, int byte);

void
buffer_put_decimal(struct buffer *buffer, uint64_t number);

/** Unsigned LEB128, which is also the varint of protocol buffers. */
void
buffer_put_varint(struct buffer *buffer, uint64_t number);

__attribute__((format(printf, 2, 3))) void
buffer_printf(struct buffer *buffer, const char *format, ...);

void
buffer_truncate(struct buffer *buffer, size_t size);

/** The content as a C string, also when nothing was appended. */
const char *
buffer_text(const struct buffer *buffer);

void
buffer_destroy(struct buffer *buffer);
