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
#include "os/futex.h"

#define FLUSH_PERIOD_NS (NS_PER_SECOND / 2)

/** Also frees the bytes. */
static void
stream_write(struct stream *stream, struct buffer *bytes)
{
	if (stream->failure.code == 0 && bytes->failed)
		error_out_of_memory(&stream->failure);
	if (stream->failure.code == 0 &&
	    !descriptor_restore(&stream->fd, stream->path, O_WRONLY | O_APPEND,
				&stream->file))
		descriptor_lost(&stream->failure, stream->path);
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

	if (stream->failure.code == 0)
		return 0;
	*error = stream->failure;
	return -1;
}

int
stream_open(struct stream *stream, const char *path, struct error *error)
{
	if (stream->phase != STREAM_IDLE)
		return error_set(
			error, EAGAIN,
			"the last profile's file is still being written");
	struct buffer start = {0};
	stream->mark = (struct window_mark){0};
	stream->failure.code = 0;
	stream->fd = -1;
	stream->path = strdup(path);
	stream->writer = sysprof_stream_begin(&start);
	if (stream->path == NULL || stream->writer == NULL || start.failed)
		error_out_of_memory(&stream->failure);
	else if ((stream->fd = descriptor_open(
			  path, O_WRONLY | O_CREAT | O_TRUNC, 0644)) < 0 ||
		 fstat(stream->fd, &stream->file) != 0)
		error_from_errno(&stream->failure, "%s", path);
	stream_write(stream, &start);
	return stream->failure.code != 0 ? stream_finish(stream, error) : 0;
}

/** After a shortage, the samples wait for the next try, if there is one. */
static void
stream_add_samples(struct stream *stream, bool is_last)
{
	if (stream->failure.code != 0)
		return;
	struct profile part;
	struct window_mark mark = stream->mark;
	struct error error;
	profile_create(&part);
	if (store_export(stream->store, stream->window, &mark, &part, &error) ==
		    0 &&
	    !part.failed) {
		struct buffer bytes = {0};
		stream->mark = mark;
		sysprof_stream_add(stream->writer, &part, &bytes);
		stream_write(stream, &bytes);
	} else if (is_last) {
		error_out_of_memory(&stream->failure);
	}
	profile_destroy(&part);
}

static void
stream_step(void *argument)
{
	struct stream *stream = argument;
	enum stream_phase phase = stream->phase;
	if (phase != STREAM_IDLE)
		stream_add_samples(stream, phase == STREAM_ENDING);
	if (phase == STREAM_RUNNING)
		worker_schedule(&stream->job, FLUSH_PERIOD_NS);
	if (phase != STREAM_ENDING)
		return;
	struct window *window = stream->window;
	int status = stream_finish(stream, &window->file_failure);
	store_lock(stream->store);
	if (status != 0)
		report_warn(&window->report, "the file is incomplete: %s",
			    stream->failure.message);
	window->reader_count--;
	store_unlock(stream->store);
	futex_set(&stream->phase, STREAM_IDLE);
}

void
stream_start(struct stream *stream, struct store *store, struct window *window)
{
	if (stream->job.run == NULL)
		stream->job =
			(struct job){JOB_FILE, stream_step, .argument = stream};
	stream->store = store;
	stream->window = window;
	stream->phase = STREAM_RUNNING;
	worker_schedule(&stream->job, FLUSH_PERIOD_NS);
}

void
stream_end(struct stream *stream)
{
	uint32_t running = STREAM_RUNNING;
	if (atomic_compare_exchange_strong(&stream->phase, &running,
					   STREAM_ENDING))
		worker_schedule(&stream->job, 0);
}

void
stream_wait(struct stream *stream, int64_t deadline)
{
	futex_wait_while(&stream->phase, STREAM_ENDING, deadline);
}
