/* Keeps perf's files. The VM's thread. */
#include "jitdump/jitdump.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "jitdump/records.h"
#include "os/descriptors.h"
#include "os/file.h"
#include "probe/probe.h"
#include "sampler/target.h"
#include "signal/chain.h"
#include "vm/trace.h"

enum { MARKER_SIZE = 4096, OPEN_FLAGS = O_RDWR | O_APPEND | O_NOFOLLOW };

struct perf_file {
	int fd;
	char path[PATH_MAX];
	/** Tells a file of ours from one that an earlier process has left. */
	struct stat made;
};

static struct {
	lua_State *_Atomic owner;
	struct vm vm;
	struct perf_file dump, map;
	/** perf learns of the dump by seeing it mapped as code. */
	void *marker;
	uint64_t next_index;
	struct source_cache sources;
	/** The first failure; nothing is written after it. */
	struct error failure;
} state;

/**
 * Goes on with the file of an earlier start, unless `is_fresh`. Never follows a
 * link.
 */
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
is_writable(struct perf_file *file)
{
	if (state.failure.code == 0 && file->fd >= 0 &&
	    !descriptor_restore(&file->fd, file->path, OPEN_FLAGS, &file->made))
		descriptor_lost(&state.failure, file->path);
	return state.failure.code == 0 && file->fd >= 0;
}

/** Also frees the bytes. */
static void
write_file(struct perf_file *file, struct buffer *bytes)
{
	if (state.failure.code == 0 && bytes->failed)
		error_out_of_memory(&state.failure);
	if (bytes->size > 0 && is_writable(file) &&
	    file_write_all(file->fd, bytes->data, bytes->size) != 0)
		error_from_errno(&state.failure, "%s", file->path);
	buffer_destroy(bytes);
}

static int
open_files(const char *directory, bool with_map, struct error *error)
{
	if (snprintf(state.dump.path, PATH_MAX, "%s/jit-%d.dump", directory,
		     getpid()) >= PATH_MAX)
		return error_set(error, EINVAL, "option 'dir' is too long");
	/* perf looks nowhere else. */
	snprintf(state.map.path, PATH_MAX, "/tmp/perf-%d.map", getpid());
	if (open_file(&state.dump, false, error) != 0 ||
	    (with_map && open_file(&state.map, true, error) != 0))
		return -1;
	struct buffer header = {0};
	if (state.dump.made.st_size == 0)
		jitdump_put_header(&header);
	write_file(&state.dump, &header);
	state.marker = mmap(NULL, MARKER_SIZE, PROT_READ | PROT_EXEC,
			    MAP_PRIVATE, state.dump.fd, 0);
	if (state.marker != MAP_FAILED)
		return 0;
	return error_from_errno(error,
				"cannot map %s as code, as perf needs; is its "
				"directory mounted noexec?",
				state.dump.path);
}

static void
add_traces(uint32_t first, uint32_t end)
{
	state.vm.mode = signal_chain_peek_mode_here();
	for (uint32_t number = first; number < end && state.failure.code == 0;
	     number++) {
		struct trace_records records = {0};
		jitdump_put_trace(&records, &state.vm, number, state.next_index,
				  &state.sources);
		state.next_index += records.dump.size > 0;
		write_file(&state.dump, &records.dump);
		write_file(&state.map, &records.map);
	}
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
	state.dump.fd = state.map.fd = -1;
	state.marker = MAP_FAILED;
	state.failure.code = 0;
	signal_chain_refresh();
	if (open_files(directory, with_map, error) != 0)
		state.failure = *error;
	add_traces(1, trace_capacity(&state.vm));
	return state.failure.code != 0 ? jitdump_stop(vm, error) : 0;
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
	/*
	 * The map has no times, so it can tell of one use of an address only.
	 */
	if (state.owner == vm && is_writable(&state.map) &&
	    ftruncate(state.map.fd, 0) != 0)
		error_from_errno(&state.failure, "%s", state.map.path);
}

int
jitdump_stop(lua_State *vm, struct error *error)
{
	if (state.owner != vm)
		return error_set(error, ESRCH, "jitdump is not running");
	if (state.marker != MAP_FAILED)
		munmap(state.marker, MARKER_SIZE);
	descriptor_close(state.dump.fd);
	descriptor_close(state.map.fd);
	source_cache_destroy(&state.sources);
	*error = state.failure;
	state.owner = NULL;
	return error->code != 0 ? -1 : 0;
}

/** The files are the parent's, and their descriptors have been closed. */
void
jitdump_after_fork(void)
{
	if (state.owner != NULL && state.marker != MAP_FAILED)
		munmap(state.marker, MARKER_SIZE);
	state.owner = NULL;
}
