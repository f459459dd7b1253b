/* Describes traces on the VM's thread, and writes them on one of its own. */
#include "sources/jitdump/jitdump.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/os/descriptors.h"
#include "base/os/file.h"
#include "base/os/io_thread.h"
#include "base/os/lock.h"
#include "reading/probe/probe.h"
#include "reading/signal/chain.h"
#include "reading/vm/trace.h"
#include "session/sampler/target.h"
#include "sources/jitdump/records.h"

/** The files keep up with the compiler, unless a write takes longer. */
#define WRITE_TIMEOUT_NS (10 * NS_PER_MS)

enum {
	MARKER_SIZE = 4096,
	OPEN_FLAGS = O_RDWR | O_APPEND | O_NOFOLLOW,
	BACKLOG_MAX = 16 << 20,
};

struct perf_file {
	int fd;
	char path[PATH_MAX];
	/** Tells a file of ours from one that an earlier process has left. */
	struct stat made;
};

/** What is to be written. */
struct backlog {
	struct trace_records records;
	bool empties_map;
};

struct writer {
	struct io_thread io;
	struct perf_file dump, map;
	bool has_map;
	/** perf learns of the dump by seeing it mapped as code. */
	void *marker;
	/** Guards the next two. */
	struct lock lock;
	struct backlog backlog;
	bool is_writing;
	/** The first failure; nothing is written after it. */
	struct error failure;
};

static struct {
	lua_State *_Atomic owner;
	struct vm vm;
	struct writer *writer;
	/** The dump of the latest start. */
	struct stat made;
	uint64_t next_index;
	struct source_cache sources;
	/** The disk is too far behind, and no more is described. */
	bool has_overflowed;
} state;

/** Goes on with an earlier start's file, unless `is_fresh`. Follows no link. */
static int
open_file(struct perf_file *file, bool is_fresh, struct error *error)
{
	struct stat found;
	bool is_ours = !is_fresh && lstat(file->path, &found) == 0 &&
		       found.st_dev == file->made.st_dev &&
		       found.st_ino == file->made.st_ino && found.st_size > 0;
	if (!is_ours)
		unlink(file->path);
	file->fd = descriptor_open(
		file->path, OPEN_FLAGS | (is_ours ? 0 : O_CREAT | O_EXCL),
		0600);
	if (file->fd < 0 || fstat(file->fd, &file->made) != 0)
		return error_from_errno(error, "%s", file->path);
	return 0;
}

static bool
is_writable(struct writer *writer, struct perf_file *file)
{
	if (writer->failure.code == 0 && file->fd >= 0 &&
	    !descriptor_restore(&file->fd, file->path, OPEN_FLAGS, &file->made))
		descriptor_lost(&writer->failure, file->path);
	return writer->failure.code == 0 && file->fd >= 0;
}

/** Also frees the bytes. */
static void
write_file(struct writer *writer, struct perf_file *file, struct buffer *bytes)
{
	if (writer->failure.code == 0 && bytes->failed)
		error_out_of_memory(&writer->failure);
	if (bytes->size > 0 && is_writable(writer, file) &&
	    file_write_all(file->fd, bytes->data, bytes->size) != 0)
		error_from_errno(&writer->failure, "%s", file->path);
	buffer_destroy(bytes);
}

static void
open_files(void *argument)
{
	struct writer *writer = argument;
	if (open_file(&writer->dump, false, &writer->failure) != 0 ||
	    (writer->has_map &&
	     open_file(&writer->map, true, &writer->failure) != 0))
		return;
	struct buffer header = {0};
	if (writer->dump.made.st_size == 0)
		jitdump_put_header(&header);
	write_file(writer, &writer->dump, &header);
	writer->marker = mmap(NULL, MARKER_SIZE, PROT_READ | PROT_EXEC,
			      MAP_PRIVATE, writer->dump.fd, 0);
	if (writer->marker == MAP_FAILED)
		error_from_errno(&writer->failure,
				 "cannot map %s as code, as perf needs; is its "
				 "directory mounted noexec?",
				 writer->dump.path);
	else
		madvise(writer->marker, MARKER_SIZE, MADV_DONTFORK);
}

static void
write_backlog(void *argument)
{
	struct writer *writer = argument;
	for (;;) {
		lock_take(&writer->lock);
		struct backlog backlog = writer->backlog;
		writer->backlog = (struct backlog){0};
		bool has_any = writer->is_writing =
			backlog.records.dump.size > 0 ||
			backlog.records.dump.failed || backlog.empties_map;
		lock_release(&writer->lock);
		io_begin();
		if (backlog.empties_map && is_writable(writer, &writer->map) &&
		    ftruncate(writer->map.fd, 0) != 0)
			error_from_errno(&writer->failure, "%s",
					 writer->map.path);
		write_file(writer, &writer->dump, &backlog.records.dump);
		write_file(writer, &writer->map, &backlog.records.map);
		if (!has_any)
			return;
	}
}

static void
close_files(void *argument)
{
	struct writer *writer = argument;
	if (writer->marker != MAP_FAILED)
		munmap(writer->marker, MARKER_SIZE);
	descriptor_close(writer->dump.fd);
	descriptor_close(writer->map.fd);
}

static void
move_bytes(struct buffer *to, struct buffer *from)
{
	buffer_append(to, from->data, from->size);
	to->failed |= from->failed;
	buffer_destroy(from);
}

/** A disk that is behind is not waited for again until it has caught up. */
static void
submit(struct backlog added)
{
	struct writer *writer = state.writer;
	struct backlog *backlog = &writer->backlog;
	struct error ignored;
	lock_take(&writer->lock);
	if (added.empties_map)
		buffer_destroy(&backlog->records.map);
	backlog->empties_map |= added.empties_map;
	move_bytes(&backlog->records.dump, &added.records.dump);
	move_bytes(&backlog->records.map, &added.records.map);
	state.has_overflowed |= backlog->records.dump.size > BACKLOG_MAX;
	bool was_writing = writer->is_writing;
	writer->is_writing = true;
	lock_release(&writer->lock);
	if (was_writing)
		return;
	io_thread_post(&writer->io, write_backlog);
	io_thread_wait(&writer->io, WRITE_TIMEOUT_NS, &ignored);
}

static void
add_traces(uint32_t first, uint32_t end)
{
	state.vm.mode = signal_chain_peek_mode_here();
	for (uint32_t number = first; number < end && !state.has_overflowed;
	     number++) {
		struct backlog added = {0};
		jitdump_put_trace(&added.records, &state.vm, number,
				  state.next_index, &state.sources);
		state.next_index += added.records.dump.size > 0;
		if (added.records.dump.size > 0 || added.records.dump.failed)
			submit(added);
	}
}

/** NULL on failure. */
static struct writer *
writer_new(const char *directory, bool with_map, struct error *error)
{
	char path[PATH_MAX];
	if (snprintf(path, sizeof(path), "%s/jit-%d.dump", directory,
		     getpid()) >= PATH_MAX) {
		error_set(error, EINVAL, "option 'dir' is too long");
		return NULL;
	}
	struct writer *writer = io_check_path(path, error) == 0
					? io_thread_new(sizeof(*writer), path,
							close_files, error)
					: NULL;
	if (writer == NULL)
		return NULL;
	lock_create(&writer->lock, LOCK_JITDUMP);
	memcpy(writer->dump.path, path, sizeof(path));
	/* perf looks nowhere else. */
	snprintf(writer->map.path, PATH_MAX, "/tmp/perf-%d.map", getpid());
	writer->dump.fd = writer->map.fd = -1;
	writer->dump.made = state.made;
	writer->has_map = with_map;
	writer->marker = MAP_FAILED;
	if (io_thread_run(&writer->io, open_files, error) == 0) {
		state.made = writer->dump.made;
		if (writer->failure.code == 0)
			return writer;
		*error = writer->failure;
	}
	io_thread_release(&writer->io);
	return NULL;
}

int
jitdump_start(lua_State *vm, const char *directory, bool with_map,
	      struct error *error)
{
	struct target target;
	lua_State *none = NULL;
	if (target_init(&target, vm, error) != 0 ||
	    vm_probed_layout(error) == NULL)
		return -1;
	if (!atomic_compare_exchange_strong(&state.owner, &none, vm))
		return error_set(error, EALREADY, "jitdump is running already");
	state.vm = target.vm;
	state.has_overflowed = false;
	signal_chain_refresh();
	if ((state.writer = writer_new(directory, with_map, error)) == NULL) {
		state.owner = NULL;
		return -1;
	}
	add_traces(1, trace_capacity(&state.vm));
	return 0;
}

void
jitdump_add_trace(lua_State *vm, uint32_t number)
{
	int saved_errno = errno;
	if (state.owner == vm)
		add_traces(number, number + 1);
	errno = saved_errno;
}

void
jitdump_forget_traces(lua_State *vm)
{
	int saved_errno = errno;
	/* The map has no times, so it tells of one use of an address only. */
	if (state.owner == vm)
		submit((struct backlog){.empties_map = true});
	errno = saved_errno;
}

int
jitdump_stop(lua_State *vm, struct error *error)
{
	if (state.owner != vm)
		return error_set(error, ESRCH, "jitdump is not running");
	struct writer *writer = state.writer;
	if (io_thread_wait(&writer->io, IO_PATIENCE_NS, error) == 0)
		*error = writer->failure;
	if (error->code == 0 && state.has_overflowed)
		error_set(
			error, ENOBUFS,
			"%s: the disk fell behind, so later traces are missing",
			writer->io.path);
	io_thread_release(&writer->io);
	source_cache_destroy(&state.sources);
	state.owner = NULL;
	return error->code != 0 ? -1 : 0;
}

/** The files are the parent's, and their descriptors have been closed. */
void
jitdump_after_fork(void)
{
	state.owner = NULL;
}
