/* Whole files. Any thread. */
#include "base/os/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/os/descriptors.h"
#include "base/os/io_thread.h"
#include "base/os/random.h"

enum { READ_STEP = 16 << 10, PIPE_TIMEOUT_MS = 2000 };

static int
refuse_size(const char *path, size_t limit, struct error *error)
{
	bool is_small = limit < 1 << 20;
	return error_set(error, EFBIG, "%s: larger than the limit of %zu %s",
			 path, limit >> (is_small ? 10 : 20),
			 is_small ? "KiB" : "MiB");
}

/** Reads to the end, because pipes and files under /proc have no size. */
static int
read_to_end(int fd, const char *path, size_t limit, struct buffer *out,
	    struct error *error)
{
	struct stat status;
	if (fd < 0 || fstat(fd, &status) != 0)
		return error_from_errno(error, "%s", path);
	bool is_regular = S_ISREG(status.st_mode);
	if (is_regular && (uint64_t)status.st_size > limit)
		return refuse_size(path, limit, error);
	for (size_t total = 0; total <= limit;) {
		/* A FIFO that has had no writer yet would read as empty. */
		struct pollfd input = {.fd = fd, .events = POLLIN};
		if (!is_regular && poll(&input, 1, -1) < 0 && errno == EINTR)
			continue;
		size_t size = out->size;
		char *room = buffer_extend(out, READ_STEP);
		if (room == NULL) {
			errno = ENOMEM;
			return error_from_errno(error, "%s", path);
		}
		ssize_t got = read(fd, room, READ_STEP);
		buffer_truncate(out, size + (got > 0 ? got : 0));
		if (got == 0)
			return 0;
		if (got < 0 && errno != EINTR &&
		    (is_regular || errno != EAGAIN))
			return error_from_errno(error, "%s", path);
		total += out->size - size;
	}
	return refuse_size(path, limit, error);
}

static int
read_path(const char *path, size_t limit, struct buffer *out,
	  struct error *error)
{
	int fd = descriptor_open(path, O_RDONLY, 0);
	int status = read_to_end(fd, path, limit, out, error);
	descriptor_close(fd);
	return status;
}

int
file_read(const char *path, size_t limit, struct buffer *out,
	  struct error *error)
{
	struct stat status;
	if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
		return error_set(error, EINVAL, "%s: not a regular file", path);
	return read_path(path, limit, out, error);
}

int
file_read_input(const char *path, size_t limit, struct buffer *out,
		struct error *error)
{
	/* A socket, or another user's pipe, cannot be opened again by name. */
	if (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdin") == 0)
		return read_to_end(STDIN_FILENO, path, limit, out, error);
	return read_path(path, limit, out, error);
}

static int
write_all(int fd, const void *bytes, size_t size)
{
	const char *next = bytes;
	while (size > 0) {
		ssize_t written = write(fd, next, size);
		if (written >= 0) {
			next += written;
			size -= written;
		} else if (errno == EAGAIN) {
			struct pollfd room = {.fd = fd, .events = POLLOUT};
			if (poll(&room, 1, PIPE_TIMEOUT_MS) == 0)
				return -1;
		} else if (errno != EINTR) {
			return -1;
		}
	}
	return 0;
}

int
file_write_all(int fd, const void *bytes, size_t size)
{
	/* A closed pipe or a size limit must fail the write, not the host. */
	sigset_t fatal, saved;
	sigemptyset(&fatal);
	sigaddset(&fatal, SIGPIPE);
	sigaddset(&fatal, SIGXFSZ);
	pthread_sigmask(SIG_BLOCK, &fatal, &saved);
	int status = write_all(fd, bytes, size), cause = errno;
	if (status != 0 && (cause == EPIPE || cause == EFBIG))
		sigtimedwait(&fatal, NULL, &(struct timespec){0});
	pthread_sigmask(SIG_SETMASK, &saved, NULL);
	errno = cause;
	return status;
}

/** It is opened for its first bytes, so an earlier error is told first. */
struct new_file {
	/** Without a thread, this holds only the path. */
	struct io_thread io;
	int fd;
	bool is_synced;
	/** Both are empty where the file itself is written. */
	char target[PATH_MAX], temporary[PATH_MAX + 32];
	/** To be written next. */
	struct buffer bytes;
	struct error failure;
};

static int
open_for_replacing(struct new_file *file)
{
	const char *path = file->io.path;
	struct stat old;
	bool exists = stat(path, &old) == 0;
	/* Renaming would replace /dev/stdout itself. */
	if (exists && !S_ISREG(old.st_mode))
		return descriptor_open(path, O_WRONLY, 0);
	if (realpath(path, file->target) == NULL)
		snprintf(file->target, sizeof(file->target), "%s", path);
	snprintf(file->temporary, sizeof(file->temporary), "%s.%llx.tmp",
		 file->target, (unsigned long long)random_number());
	/* The umask is no guard: nginx sets it to 0. */
	int fd = descriptor_open(file->temporary, O_WRONLY | O_CREAT | O_EXCL,
				 exists ? old.st_mode & 0755 : 0644);
	if (fd < 0)
		file->temporary[0] = '\0';
	return fd;
}

static void
write_bytes(void *argument)
{
	struct new_file *file = argument;
	if (file->fd < 0)
		file->fd = open_for_replacing(file);
	/* A pipe has its own limit, and one that is slow has not stalled. */
	if (file->temporary[0] == '\0')
		io_end();
	if (file->fd < 0 ||
	    file_write_all(file->fd, file->bytes.data, file->bytes.size) != 0)
		error_from_errno(&file->failure, "%s", file->io.path);
}

/** Some file systems have no such call. */
static int
sync_descriptor(int fd)
{
	return fsync(fd) == 0 || errno == EINVAL ? 0 : -1;
}

static void
complete(void *argument)
{
	struct new_file *file = argument;
	bool has_temporary = file->temporary[0] != '\0';
	if (has_temporary && file->is_synced &&
	    sync_descriptor(file->fd) != 0) {
		error_from_errno(&file->failure, "%s", file->io.path);
		return;
	}
	if (descriptor_close(file->fd) != 0 ||
	    (has_temporary && rename(file->temporary, file->target) != 0))
		error_from_errno(&file->failure, "%s", file->io.path);
	else
		file->temporary[0] = '\0';
	file->fd = -1;
}

static void
clean_up(void *argument)
{
	struct new_file *file = argument;
	descriptor_close(file->fd);
	if (file->temporary[0] != '\0')
		unlink(file->temporary);
	buffer_destroy(&file->bytes);
}

struct file_sink {
	struct sink sink;
	struct new_file *file;
	bool has_thread;
};

static int
take_step(const struct file_sink *sink, io_step *step, struct error *error)
{
	struct new_file *file = sink->file;
	if (!sink->has_thread)
		step(file);
	else if (io_thread_run(&file->io, step, error) != 0)
		return -1;
	if (file->failure.code == 0)
		return 0;
	*error = file->failure;
	return -1;
}

static bool
file_take(struct sink *sink, struct buffer *bytes)
{
	struct file_sink *own = (struct file_sink *)sink;
	struct buffer *copy = &own->file->bytes;
	/* After a timeout, the copy is the thread's. */
	if (sink->failure.code != 0)
		return false;
	buffer_truncate(copy, 0);
	buffer_append(copy, bytes->data, bytes->size);
	return buffer_check(copy, &sink->failure) == 0 &&
	       take_step(own, write_bytes, &sink->failure) == 0;
}

static int
fill(struct new_file *file, bool has_thread, file_producer *produce,
     void *argument, struct error *error)
{
	struct file_sink sink = {
		{file_take, .threshold = SINK_THRESHOLD}, file, has_thread};
	struct buffer out = {.sink = &sink.sink};
	file->fd = -1;
	int status = produce(argument, &out, error) != 0
			     ? -1
			     : buffer_finish(&out, error);
	buffer_destroy(&out);
	return status == 0 ? take_step(&sink, complete, error) : -1;
}

int
file_produce(const char *path, bool is_synced, file_producer *produce,
	     void *argument, struct error *error)
{
	if (strlen(path) >= PATH_MAX) {
		errno = ENAMETOOLONG;
		return error_from_errno(error, "%.200s", path);
	}
	/* Too large for the stack of a fiber. */
	struct new_file *file = memory_new(1, sizeof(*file));
	if (file == NULL)
		return error_out_of_memory(error);
	snprintf(file->io.path, sizeof(file->io.path), "%s", path);
	file->is_synced = is_synced;
	int status = fill(file, false, produce, argument, error);
	clean_up(file);
	memory_free(file);
	return status;
}

int
file_save(const char *path, file_producer *produce, void *argument,
	  struct error *error)
{
	struct new_file *file =
		io_check_path(path, error) == 0
			? io_thread_new(sizeof(*file), path, clean_up, error)
			: NULL;
	if (file == NULL)
		return -1;
	int status = fill(file, true, produce, argument, error);
	io_thread_release(&file->io);
	return status;
}

int
file_copy_buffer(void *argument, struct buffer *out, struct error *error)
{
	(void)error;
	const struct buffer *content = argument;
	buffer_append_large(out, content->data, content->size);
	return 0;
}

int
file_replace(const char *path, const struct buffer *content,
	     struct error *error)
{
	return file_produce(path, false, file_copy_buffer, (void *)content,
			    error);
}

int
directory_sync(const char *path, struct error *error)
{
	int fd = descriptor_open(path, O_RDONLY | O_DIRECTORY, 0);
	int status = fd < 0 || sync_descriptor(fd) != 0
			     ? error_from_errno(error, "%s", path)
			     : 0;
	descriptor_close(fd);
	return status;
}

int
directory_visit(const char *path,
		void (*visit)(const char *name, void *argument), void *argument,
		struct error *error)
{
	int fd = descriptor_open(path, O_RDONLY | O_DIRECTORY, 0);
	if (fd < 0)
		return error_from_errno(error, "%s", path);
	/* closedir() would close the number even if the host has reused it. */
	struct dirent entries[4];
	for (long size; descriptor_is_ours(fd) &&
			(size = syscall(SYS_getdents64, fd, entries,
					sizeof(entries))) > 0;) {
		for (long at = 0; at < size;) {
			const char *entry = (const char *)entries + at;
			unsigned short length;
			memcpy(&length,
			       entry + offsetof(struct dirent, d_reclen),
			       sizeof(length));
			visit(entry + offsetof(struct dirent, d_name),
			      argument);
			at += length;
		}
	}
	descriptor_close(fd);
	return 0;
}
