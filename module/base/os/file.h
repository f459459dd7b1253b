/* Whole files. Any thread. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/** Appends a regular file of at most `limit` bytes. Errors name the path. */
int
file_read(const char *path, size_t limit, struct buffer *out,
	  struct error *error);

/**
 * Also takes a pipe, and `-` for standard input. It may wait for ever, so it is
 * for the command only.
 */
int
file_read_input(const char *path, size_t limit, struct buffer *out,
		struct error *error);

/** Returns -1 and sets errno unless all bytes were written. Signal-safe. */
int
file_write_all(int fd, const void *bytes, size_t size);

/** Writes the file, or leaves what was there as it was. */
int
file_replace(const char *path, const struct buffer *content,
	     struct error *error);

/** Appends a file's content to `out`, which has a sink. */
typedef int
file_producer(void *argument, struct buffer *out, struct error *error);

/**
 * Like file_replace(), without holding all of the content in memory. With
 * `is_synced`, the content is on the disk before it has the name.
 */
int
file_produce(const char *path, bool is_synced, file_producer *produce,
	     void *argument, struct error *error);

/**
 * Like file_produce(), for a thread that must not wait for a disk that has
 * stalled. After ETIMEDOUT the file may still appear, but only whole.
 */
int
file_save(const char *path, file_producer *produce, void *argument,
	  struct error *error);

/** The producer of a `struct buffer`'s bytes. */
file_producer file_copy_buffer;

/** Brings the names in a directory to the disk. */
int
directory_sync(const char *path, struct error *error);

/** Calls `visit` with each name. A fork does not wait for a slow disk. */
int
directory_visit(const char *path,
		void (*visit)(const char *name, void *argument), void *argument,
		struct error *error);
