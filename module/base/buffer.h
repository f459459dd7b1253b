/*
 * A growing run of bytes. Any thread. A failed allocation is remembered, so
 * a writer appends without checks and tests `failed` once at the end.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

struct buffer;

/** Takes a buffer's bytes as they come, so that it stays small. */
struct sink {
	/** False, with `failure` set, fails the buffer. */
	bool (*take)(struct sink *sink, struct buffer *buffer);
	/** It is called once the buffer holds this much. */
	size_t threshold;
	uint64_t total;
	struct error failure;
};

/** All zeroes is an empty buffer. A NUL always follows the bytes. */
struct buffer {
	char *data;
	size_t size;
	size_t capacity;
	bool failed;
	/** With one, only the bytes added last may be touched again. */
	struct sink *sink;
};

/** No export is worth more of the host's memory than this. */
enum { BUFFER_SIZE_MAX = 512 << 20, SINK_THRESHOLD = 256 << 10 };

/** A damaged file may claim counts whose export would never end. */
#define SINK_TOTAL_MAX (UINT64_C(4) << 30)

/** Adds `size` bytes for the caller to fill, or returns NULL. */
void *
buffer_extend(struct buffer *buffer, size_t size);

void
buffer_append(struct buffer *buffer, const void *bytes, size_t size);

/** In pieces, so that a sink gets them as usual. */
void
buffer_append_large(struct buffer *buffer, const char *bytes, size_t size);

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

/** Tells why it has failed, if it has. */
int
buffer_check(const struct buffer *buffer, struct error *error);

/** Gives the last bytes to its sink, and checks it. */
int
buffer_finish(struct buffer *buffer, struct error *error);

/** The content as a C string, also when nothing was appended. */
const char *
buffer_text(const struct buffer *buffer);

void
buffer_destroy(struct buffer *buffer);
