/* Writes a running profile to a file. Any thread. */
#include "sources/cpu/stream.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analysis/format/sysprof.h"
#include "base/clock.h"
#include "base/os/descriptors.h"
#include "base/os/file.h"
#include "base/os/futex.h"
#include "base/os/io_thread.h"
#include "session/session.h"
#include "session/store/export.h"

#define FLUSH_PERIOD_NS (NS_PER_SECOND / 2)

struct stream {
	struct io_thread io;
	struct window *window;
	struct window_mark mark;
	struct sysprof_stream *writer;
	/** Until it is written. */
	struct buffer header;
	int fd;
	bool is_new;
	/** By which it is known, should the host close the descriptor. */
	struct stat file;
	/** The first failure; nothing is written after it. */
	struct error failure;
};

/** Streams, and those who wait for them, sleep on `changes`. */
static _Atomic uint32_t unfinished_count, changes;

/** Also frees the bytes. */
static void
stream_write(struct stream *stream, struct buffer *bytes)
{
	const char *path = stream->io.path;
	io_begin();
	if (stream->failure.code == 0 && bytes->failed)
		error_out_of_memory(&stream->failure);
	if (stream->failure.code == 0 &&
	    !descriptor_restore(&stream->fd, path, O_WRONLY | O_APPEND,
				&stream->file))
		descriptor_lost(&stream->failure, path);
	/* A pipe has its own limit, and a slow one has not stalled. */
	if (S_ISFIFO(stream->file.st_mode))
		io_end();
	if (stream->failure.code == 0 &&
	    file_write_all(stream->fd, bytes->data, bytes->size) != 0)
		error_from_errno(&stream->failure, "%s", path);
	io_end();
	buffer_destroy(bytes);
}

static void
stream_finish(struct stream *stream)
{
	const char *path = stream->io.path;
	struct buffer end = {0};
	sysprof_stream_end(stream->writer, &end);
	stream->writer = NULL;
	stream_write(stream, &end);
	struct stat status;
	io_begin();
	if (stream->failure.code == 0 && fstat(stream->fd, &status) == 0 &&
	    status.st_nlink == 0 && S_ISREG(status.st_mode) &&
	    stat(path, &status) != 0)
		error_from_errno(&stream->failure, "%s", path);
	if (descriptor_close(stream->fd) != 0 && stream->failure.code == 0)
		error_from_errno(&stream->failure, "%s", path);
	io_end();
}

/** Where the header can do no harm, it shows at once whether there is room. */
static void
open_file(void *argument)
{
	struct stream *stream = argument;
	const char *path = stream->io.path;
	stream->fd = descriptor_open(path, O_WRONLY | O_CREAT | O_EXCL, 0644);
	stream->is_new = stream->fd >= 0;
	if (!stream->is_new && errno == EEXIST)
		stream->fd = descriptor_open(path, O_WRONLY | O_CREAT, 0644);
	if (stream->fd < 0 || fstat(stream->fd, &stream->file) != 0)
		error_from_errno(&stream->failure, "%s", path);
	else if ((stream->writer = sysprof_stream_begin(&stream->header)) ==
		 NULL)
		error_out_of_memory(&stream->failure);
	else if (stream->is_new || S_ISCHR(stream->file.st_mode))
		stream_write(stream, &stream->header);
}

static void
begin_file(void *argument)
{
	struct stream *stream = argument;
	if (!stream->is_new && S_ISREG(stream->file.st_mode) &&
	    descriptor_is_ours(stream->fd) && ftruncate(stream->fd, 0) != 0)
		error_from_errno(&stream->failure, "%s", stream->io.path);
	stream_write(stream, &stream->header);
}

/** Of one that was never started, nothing may be left. */
static void
stream_destroy(void *argument)
{
	struct stream *stream = argument;
	if (stream->window != NULL)
		return;
	if (stream->writer != NULL)
		sysprof_stream_end(stream->writer, &stream->header);
	buffer_destroy(&stream->header);
	struct stat status;
	if (stream->is_new && lstat(stream->io.path, &status) == 0 &&
	    status.st_ino == stream->file.st_ino)
		unlink(stream->io.path);
	descriptor_close(stream->fd);
}

struct stream *
stream_open(const char *path, struct error *error)
{
	struct stream *stream = io_check_path(path, error) == 0
					? io_thread_new(sizeof(*stream), path,
							stream_destroy, error)
					: NULL;
	if (stream == NULL)
		return NULL;
	if (io_thread_run(&stream->io, open_file, error) == 0) {
		if (stream->failure.code == 0)
			return stream;
		*error = stream->failure;
	}
	io_thread_release(&stream->io);
	return NULL;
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
	if (store_export(&session.store, stream->window, &mark, &part,
			 &error) == 0 &&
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

void
stream_end(void)
{
	changes++;
	futex_wake(&changes);
}

static void
follow_window(void *argument)
{
	struct stream *stream = argument;
	struct window *window = stream->window;
	io_end();
	int64_t due = deadline_in(FLUSH_PERIOD_NS);
	for (bool is_running = true; is_running;) {
		uint32_t seen = changes;
		store_lock(&session.store);
		is_running = window->report.running;
		store_unlock(&session.store);
		if (is_running && futex_wait_while(&changes, seen, due))
			continue;
		stream_add_samples(stream, !is_running);
		due = deadline_in(FLUSH_PERIOD_NS);
	}
	stream_finish(stream);
	store_lock(&session.store);
	window->file_failure = stream->failure;
	if (stream->failure.code != 0)
		report_warn(&window->report, "the file is incomplete: %s",
			    stream->failure.message);
	window->stream = NULL;
	window->reader_count--;
	store_unlock(&session.store);
	unfinished_count--;
	stream_end();
}

void
stream_start(struct stream *stream, struct window *window)
{
	stream->window = window;
	unfinished_count++;
	store_lock(&session.store);
	window->stream = stream;
	store_unlock(&session.store);
}

void
stream_release(struct stream *stream)
{
	struct error ignored;
	if (stream->window == NULL) {
		io_thread_release(&stream->io);
		return;
	}
	io_thread_run(&stream->io, begin_file, &ignored);
	io_thread_detach(&stream->io, follow_window);
}

bool
stream_is_unfinished(void)
{
	return unfinished_count != 0;
}

int
stream_wait(const struct window *window, int64_t deadline, struct error *error)
{
	for (int looks = 0; unfinished_count != 0;) {
		uint32_t seen = changes;
		int ending_count = 0, stalled_count = 0;
		store_lock(&session.store);
		for (const struct window *at = session.store.windows;
		     at != NULL; at = at->next) {
			if (at->stream == NULL || at->report.running ||
			    (window != NULL && at != window))
				continue;
			ending_count++;
			stalled_count +=
				io_thread_check(&at->stream->io, error) != 0;
		}
		store_unlock(&session.store);
		if (ending_count == 0 || clock_ns(CLOCK_MONOTONIC) >= deadline)
			break;
		looks = stalled_count == ending_count ? looks + 1 : 0;
		if (looks > IO_LOOKS_MIN)
			return -1;
		futex_wait_while(&changes, seen,
				 deadline_in(IO_LOOK_PERIOD_NS));
	}
	return 0;
}

void
stream_after_fork(void)
{
	unfinished_count = 0;
}
