/* Runs steps that may stall, and waits for them. Any thread. */
#include "base/os/io_thread.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/os/fork.h"
#include "base/os/futex.h"
#include "base/os/thread.h"
#include "base/util.h"

enum {
	ORDER_STEP = 1,
	ORDER_END = 2,
	STALLED_PER_DIRECTORY_MAX = 4,
};

/** Under the fork lock. */
static struct io_thread *threads;

static struct io_thread *
current(void)
{
	fork_hold();
	struct io_thread *io = threads;
	while (io != NULL && !pthread_equal(io->thread, pthread_self()))
		io = io->next;
	fork_release();
	return io;
}

static void
drop(struct io_thread *io)
{
	if (--io->user_count == 0)
		free(io);
}

static void
run_step(struct io_thread *io, io_step *step)
{
	io->call_began_ns = clock_ns(CLOCK_MONOTONIC);
	uint64_t own = locks_held();
	locks_set_held(own | atomic_exchange(&io->waiter_locks, 0));
	if (step != NULL)
		step(io);
	locks_set_held(own);
	io->call_began_ns = 0;
}

static void *
serve(void *argument)
{
	struct io_thread *io = argument;
	fork_hold();
	io->thread = pthread_self();
	io->next = threads;
	threads = io;
	fork_release();
	while (futex_wait_while(&io->orders, 0, DEADLINE_NEVER),
	       io->orders != ORDER_END) {
		if (io->orders == 0)
			continue;
		io_step *step = io->step;
		io->orders &= ~ORDER_STEP;
		run_step(io, step);
		io->unfinished_count--;
		futex_wake(&io->unfinished_count);
	}
	run_step(io, io->destroy);
	fork_hold();
	struct io_thread **link = &threads;
	while (*link != io)
		link = &(*link)->next;
	*link = io->next;
	fork_release();
	futex_set(&io->unfinished_count, 0);
	drop(io);
	return NULL;
}

void *
io_thread_new(size_t size, const char *path, io_step *destroy,
	      struct error *error)
{
	if (strlen(path) >= PATH_MAX) {
		errno = ENAMETOOLONG;
		error_from_errno(error, "%.200s", path);
		return NULL;
	}
	struct io_thread *io = calloc(1, size);
	if (io == NULL) {
		error_out_of_memory(error);
		return NULL;
	}
	snprintf(io->path, sizeof(io->path), "%s", path);
	io->destroy = destroy;
	io->user_count = 2;
	if (thread_start("ljprof-io", serve, io, error) == 0)
		return io;
	free(io);
	return NULL;
}

static int
refuse(const char *path, struct error *error)
{
	return error_set(error, ETIMEDOUT, "%s: the disk does not answer",
			 path);
}

static bool
is_stalled(const struct io_thread *io, int64_t patience_ns)
{
	int64_t began_ns = io->call_began_ns;
	return began_ns != 0 &&
	       clock_ns(CLOCK_MONOTONIC) - began_ns >= patience_ns;
}

int
io_thread_check(const struct io_thread *io, struct error *error)
{
	return is_stalled(io, IO_PATIENCE_NS) ? refuse(io->path, error) : 0;
}

static size_t
directory_length(const char *path)
{
	const char *slash = strrchr(path, '/');
	return slash != NULL ? slash - path : 0;
}

static bool
is_jammed(const char *path)
{
	size_t length = directory_length(path);
	int count = 0;
	fork_hold();
	for (const struct io_thread *io = threads; io != NULL; io = io->next) {
		if (is_stalled(io, IO_PATIENCE_NS) &&
		    directory_length(io->path) == length &&
		    strncmp(io->path, path, length) == 0)
			count += strcmp(io->path, path) == 0
					 ? STALLED_PER_DIRECTORY_MAX
					 : 1;
	}
	fork_release();
	return count >= STALLED_PER_DIRECTORY_MAX;
}

int
io_check_path(const char *path, struct error *error)
{
	for (int looks = 0; is_jammed(path); looks++) {
		if (looks == IO_LOOKS_MIN)
			return refuse(path, error);
		thread_sleep(IO_LOOK_PERIOD_NS);
	}
	return 0;
}

static void
give_order(struct io_thread *io, uint32_t order)
{
	io->unfinished_count++;
	io->orders |= order;
	futex_wake(&io->orders);
}

void
io_thread_post(struct io_thread *io, io_step *step)
{
	io->step = step;
	give_order(io, ORDER_STEP);
}

int
io_thread_wait(struct io_thread *io, int64_t patience_ns, struct error *error)
{
	lock_check_order(WAIT_FOR_DISK);
	int looks = 0;
	for (uint32_t count; (count = io->unfinished_count) != 0;) {
		if (looks == IO_LOOKS_MIN)
			return refuse(io->path, error);
		futex_wait_while(
			&io->unfinished_count, count,
			deadline_in(MIN(patience_ns, IO_LOOK_PERIOD_NS)));
		looks = is_stalled(io, patience_ns) ? looks + 1 : 0;
	}
	return 0;
}

int
io_thread_run(struct io_thread *io, io_step *step, struct error *error)
{
	io->waiter_locks = locks_held();
	io_thread_post(io, step);
	return io_thread_wait(io, IO_PATIENCE_NS, error);
}

void
io_thread_release(struct io_thread *io)
{
	struct error ignored;
	bool was_idle = io->unfinished_count == 0;
	give_order(io, ORDER_END);
	/* So that nothing is left behind, unless the disk is slow. */
	if (was_idle)
		io_thread_wait(io, IO_PATIENCE_NS, &ignored);
	drop(io);
}

void
io_thread_detach(struct io_thread *io, io_step *step)
{
	io_thread_post(io, step);
	give_order(io, ORDER_END);
	drop(io);
}

static void
note_call(int64_t began_ns)
{
	struct io_thread *io = current();
	if (io != NULL)
		io->call_began_ns = began_ns;
}

void
io_begin(void)
{
	lock_check_order(WAIT_FOR_DISK);
	note_call(clock_ns(CLOCK_MONOTONIC));
}

void
io_end(void)
{
	note_call(0);
}

bool
io_thread_is_current(void)
{
	return current() != NULL;
}

bool
io_thread_is_bounded(void)
{
	const struct io_thread *io = current();
	return io != NULL && io->is_bounded;
}

void
io_threads_after_fork(void)
{
	threads = NULL;
}
