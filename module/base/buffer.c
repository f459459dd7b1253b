/* A growing run of bytes. Any thread. */
#include "base/buffer.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "base/util.h"

static bool
buffer_grow(struct buffer *buffer, size_t size)
{
	if (size >= BUFFER_SIZE_MAX - buffer->size)
		return false;
	/* Unused capacity counts against the work memory. */
	size_t step = buffer->capacity / (buffer->capacity < (1 << 20) ? 1 : 8);
	size_t capacity =
		MAX(buffer->size + size + 64, buffer->capacity + step);
	capacity = MIN(capacity, BUFFER_SIZE_MAX);
	char *data = memory_resize(buffer->data, capacity);
	if (data == NULL)
		return false;
	buffer->data = data;
	buffer->capacity = capacity;
	return true;
}

static void
buffer_flush(struct buffer *buffer)
{
	struct sink *sink = buffer->sink;
	sink->total += buffer->size;
	if (sink->total > SINK_TOTAL_MAX)
		error_set(&sink->failure, EFBIG, "the file would exceed %d GiB",
			  (int)(SINK_TOTAL_MAX >> 30));
	buffer->failed = buffer->failed || sink->failure.code != 0 ||
			 !sink->take(sink, buffer);
	buffer_truncate(buffer, 0);
}

void *
buffer_extend(struct buffer *buffer, size_t size)
{
	if (buffer->sink != NULL && buffer->size >= buffer->sink->threshold)
		buffer_flush(buffer);
	if (buffer->failed || (size >= buffer->capacity - buffer->size &&
			       !buffer_grow(buffer, size))) {
		buffer->failed = true;
		return NULL;
	}
	char *added = buffer->data + buffer->size;
	buffer->size += size;
	buffer->data[buffer->size] = '\0';
	return added;
}

void
buffer_append(struct buffer *buffer, const void *bytes, size_t size)
{
	void *added = buffer_extend(buffer, size);
	if (added != NULL && size > 0)
		memcpy(added, bytes, size);
}

void
buffer_append_large(struct buffer *buffer, const char *bytes, size_t size)
{
	for (size_t at = 0; at < size; at += SINK_THRESHOLD)
		buffer_append(buffer, bytes + at,
			      MIN(size - at, SINK_THRESHOLD));
}

void
buffer_puts(struct buffer *buffer, const char *text)
{
	buffer_append(buffer, text, strlen(text));
}

void
buffer_putc(struct buffer *buffer, int byte)
{
	unsigned char *added = buffer_extend(buffer, 1);
	if (added != NULL)
		*added = byte;
}

void
buffer_put_decimal(struct buffer *buffer, uint64_t number)
{
	unsigned char digits[20];
	size_t first = sizeof(digits);
	do {
		digits[--first] = '0' + number % 10;
		number /= 10;
	} while (number > 0);
	buffer_append(buffer, digits + first, sizeof(digits) - first);
}

void
buffer_put_varint(struct buffer *buffer, uint64_t number)
{
	for (; number >= 0x80; number >>= 7)
		buffer_putc(buffer, (int)(number & 0x7f) | 0x80);
	buffer_putc(buffer, (int)number);
}

void
buffer_printf(struct buffer *buffer, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	size_t size = vsnprintf(NULL, 0, format, arguments);
	va_end(arguments);
	char *added = buffer_extend(buffer, size);
	if (added == NULL)
		return;
	va_start(arguments, format);
	vsnprintf(added, size + 1, format, arguments);
	va_end(arguments);
}

void
buffer_truncate(struct buffer *buffer, size_t size)
{
	if (size >= buffer->size)
		return;
	buffer->size = size;
	buffer->data[size] = '\0';
}

int
buffer_check(const struct buffer *buffer, struct error *error)
{
	if (!buffer->failed)
		return 0;
	if (buffer->sink == NULL)
		return error_set(
			error, ENOMEM,
			"out of memory, or the file would exceed %d MiB",
			BUFFER_SIZE_MAX >> 20);
	if (buffer->sink->failure.code == 0)
		return error_out_of_memory(error);
	*error = buffer->sink->failure;
	return -1;
}

int
buffer_finish(struct buffer *buffer, struct error *error)
{
	buffer_flush(buffer);
	return buffer_check(buffer, error);
}

const char *
buffer_text(const struct buffer *buffer)
{
	return buffer->data != NULL ? buffer->data : "";
}

void
buffer_destroy(struct buffer *buffer)
{
	memory_free(buffer->data);
	*buffer = (struct buffer){0};
}
