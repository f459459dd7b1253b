/* Writes a running profile to a file. Any thread. */
#include "control/stream.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "os/descriptors.h"
#include "os/file.h"

#define FLUSH_PERIOD_NS (NS_PER_SECOND / 2)

void
stream_init(struct stream *stream)
{
	*stream = (struct stream){.fd = -1};
	pthread_mutex_init(&stream->lock, NULL);
}

/** Also frees the bytes. */
static void
stream_write(struct stream *stream, struct buffer *bytes)
{
	if (stream->failure.code == 0 && bytes->failed)
		error_out_of_memory(&stream->failure);
	if (stream->failure.code == 0 &&
	    file_write_all(stream->fd, bytes->data, bytes->size) != 0)
		error_from_errno(&stream->failure, "%s", stream->path);
	buffer_destroy(bytes);
}

static int
stream_finish(struct stream *stream, struct error *error)
{
	struct buffer end = {0};
	if (stream->writer != NULL)
		sysprof_stream_end(stream->writer, &end);
	stream_write(stream, &end);
	struct stat status;
	if (stream->failure.code == 0 && fstat(stream->fd, &status) == 0 &&
	    status.st_nlink == 0 && S_ISREG(status.st_mode) &&
	    stat(stream->path, &status) != 0)
		error_from_errno(&stream->failure, "%s", stream->path);
	if (descriptor_close(stream->fd) != 0 && stream->failure.code == 0)
		error_from_errno(&stream->failure, "%s", stream->path);
	free(stream->path);
	stream->writer = NULL;
	stream->window = NULL;
	if (stream->failure.code == 0)
		return 0;
	*error = stream->failure;
	return -1;
}

int
stream_open(struct stream *stream, const char *path, struct window *window,
	    struct error *error)
{
	pthread_mutex_lock(&stream->lock);
	struct buffer start = {0};
	stream->window = window;
	stream->mark = (struct window_mark){0};
	stream->due_ns = clock_ns(CLOCK_MONOTONIC) + FLUSH_PERIOD_NS;
	stream->failure.code = 0;
	stream->fd = -1;
	stream->path = strdup(path);
	stream->writer = sysprof_stream_begin(&start);
	if (stream->path == NULL || stream->writer == NULL || start.failed)
		error_out_of_memory(&stream->failure);
	else if ((stream->fd = descriptor_open(
			  path, O_WRONLY | O_CREAT | O_TRUNC, 0644)) < 0)
		error_from_errno(&stream->failure, "%s", path);
	stream_write(stream, &start);
	int status =
		stream->failure.code != 0 ? stream_finish(stream, error) : 0;
	pthread_mutex_unlock(&stream->lock);
	return status;
}

static void
stream_add_samples(struct stream *stream, struct store *store)
{
	if (stream->failure.code != 0)
		return;
	struct profile part;
	struct buffer bytes = {0};
	profile_create(&part);
	store_export(store, stream->window, &stream->mark, &part);
	bytes.failed = part.failed;
	if (!part.failed)
		sysprof_stream_add(stream->writer, &part, &bytes);
	profile_destroy(&part);
	stream_write(stream, &bytes);
}

void
stream_flush(struct stream *stream, struct store *store)
{
	pthread_mutex_lock(&stream->lock);
	int64_t now = clock_ns(CLOCK_MONOTONIC);
	if (stream->window != NULL && now >= stream->due_ns) {
		stream->due_ns = now + FLUSH_PERIOD_NS;
		stream_add_samples(stream, store);
	}
	pthread_mutex_unlock(&stream->lock);
}

int
stream_close(struct stream *stream, struct store *store,
	     const struct window *window, struct error *error)
{
	pthread_mutex_lock(&stream->lock);
	int status = 0;
	if (stream->window == window) {
		stream_add_samples(stream, store);
		status = stream_finish(stream, error);
	}
	pthread_mutex_unlock(&stream->lock);
	return status;
}
