/*
 * The sources of native memory: what the preloaded malloc.so calls. They run
 * inside malloc() and free() on any thread, so they neither allocate nor wait.
 */
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#include "base/clock.h"
#include "base/os/fork.h"
#include "base/pages.h"
#include "reading/capture/stack.h"
#include "reading/capture/walker.h"
#include "reading/signal/chain.h"
#include "sources/heap/byte_gaps.h"
#include "sources/heap/native_allocations.h"

/* musl lacks these. It gets no malloc.so either, so they are never called. */
#ifndef __GLIBC__
#pragma weak getcontext
#pragma weak makecontext
#pragma weak swapcontext
#endif

enum { WALK_STACK_SIZE = 256 << 10 };

/**
 * Where one thread at a time walks. It has a stack of its own, since nobody
 * knows how much is left of a fiber's or of a foreign thread's.
 */
struct walk_context {
	char stack[WALK_STACK_SIZE];
	_Atomic bool is_taken;
	ucontext_t walking, allocating;
	/** The sample, and then whether its record was sent. */
	struct registers registers;
	struct allocation allocation;
	int64_t bytes;
	bool is_sent;
};

static struct native_allocations {
	/** Guards the rest. */
	struct gate gate;
	/** Never unmapped: malloc.so may be reading it at any time. */
	struct native_blocks *blocks;
	/** That of all other threads, and that of the VM's. */
	struct walk_context *contexts[2];
	double every;
} state;

static struct sampler *_Atomic watched;
static struct malloc_watcher watcher;

static struct walk_context **
context_of(enum record_source source)
{
	return &state.contexts[source == SOURCE_NATIVE];
}

/** The frames that every allocation has: ours, and then those of malloc.so. */
static uint32_t
allocator_depth(const struct stack *stack)
{
	const uintptr_t ours[] = {(uintptr_t)allocator_depth,
				  (uintptr_t)ljprof_preload_1.watch};
	uint32_t depth = 0;
	for (size_t i = 0; i < lengthof(ours); i++) {
		while (depth + 1 < stack->count &&
		       stack->frames[depth].kind == FRAME_NATIVE &&
		       ours[i] >= stack->frames[depth].object->code_start &&
		       ours[i] < stack->frames[depth].object->code_end)
			depth++;
	}
	return depth;
}

/** On the context's stack, with only faults unblocked. */
static void
walk_on_own_stack(int source)
{
	struct sampler *sampler = watched;
	struct walk_context *context = *context_of(source);
	struct recorder *recorder = sampler->recorders[source];
	struct walker *walker = sampler->walkers[source];
	/* Other threads must not fault: their signal stacks may be tiny. */
	enum peek_mode mode = source == SOURCE_NATIVE
				      ? signal_chain_peek_mode_here()
				      : peek_claim_copies();
	walker_run(walker, mode, context->registers);
	recorder_add_stack(recorder, &walker->vm, &walker->stack,
			   allocator_depth(&walker->stack));
	if (source == SOURCE_NATIVE)
		sample_labels_read(&recorder->labels, walker, 0);
	peek_release_copies(mode);
	recorder->allocation = context->allocation;
	context->is_sent =
		recorder_send(recorder, walker->stack.facts, 0, context->bytes);
	recorder_clear(recorder);
}

/** Once we had left such a stack, a fault would overwrite its frames. */
static bool
is_on_signal_stack(void)
{
	stack_t stack;
	return sigaltstack(NULL, &stack) != 0 ||
	       (stack.ss_flags & SS_ONSTACK) != 0;
}

static enum native_lack
send_sample(struct sampler *sampler, struct allocation allocation,
	    int64_t bytes, uint32_t *depth)
{
	enum record_source source = target_is_this_thread(&sampler->target)
					    ? SOURCE_NATIVE
					    : SOURCE_NATIVE_THREADS;
	struct walk_context *context = *context_of(source);
	if (is_on_signal_stack()) {
		recorder_count_dropped(sampler->recorders[source], VM_CFUNC,
				       bytes);
		return LACK_DROPPED;
	}
	if (atomic_exchange(&context->is_taken, true)) {
		state.blocks->busy_objects += llroundf(allocation.objects);
		state.blocks->busy_bytes += bytes;
		return LACK_WALKER_BUSY;
	}
	registers_here(&context->registers);
	context->allocation = allocation;
	context->bytes = bytes;
	context->is_sent = false;
	makecontext(&context->walking, (void (*)(void))walk_on_own_stack, 1,
		    source);
	swapcontext(&context->allocating, &context->walking);
	*depth = sampler->walkers[source]->stack.pushed;
	enum native_lack lack = context->is_sent ? LACK_NONE : LACK_DROPPED;
	context->is_taken = false;
	return lack;
}

/** Returns the depth of the stack. */
static uint32_t
take_sample(struct sampler *sampler, void *address, size_t size, double objects)
{
	struct native_blocks *blocks = state.blocks;
	uint32_t place = native_blocks_add(blocks, address), depth = 0;
	struct native_block untracked = {0},
			    *block = place != 0 ? native_block_at(blocks, place)
						: &untracked;
	double bytes = objects * (double)size;
	block->objects = (float)objects;
	block->bytes = (float)bytes;
	block->lack = send_sample(
		sampler,
		(struct allocation){place, (float)objects, block->serial},
		llround(bytes), &depth);
	return depth;
}

static void
begin_gap(struct malloc_thread *thread, double every, uint32_t latest_depth)
{
	thread->mean_gap = gap_mean(every, latest_depth);
	thread->bytes_left = gap_draw(thread->mean_gap, &thread->random);
}

/** Out of line, since the test signal_safety reads only the usual section. */
__attribute__((noinline)) static void
end_gap(struct sampler *sampler, struct malloc_thread *thread, void *block,
	size_t size)
{
	double every = state.every;
	if (thread->run != watcher.run) {
		thread->run = watcher.run;
		thread->random =
			hash_mix(clock_ns(CLOCK_REALTIME), (uintptr_t)thread);
		begin_gap(thread, every, 0);
		thread->bytes_left -= (int64_t)size;
	}
	if (thread->bytes_left >= 0 || size == 0)
		return;
	uint32_t depth = take_sample(sampler, block, size,
				     gap_objects(thread->mean_gap, size));
	begin_gap(thread, every, depth);
}

HEAP_SAMPLER_ENTRY static void
sample_block(struct malloc_thread *thread, void *block, size_t size)
{
	int saved_errno = errno;
	struct sampler *sampler = watched;
	if (gate_enter(&state.gate))
		end_gap(sampler, thread, block, size);
	gate_leave(&state.gate);
	errno = saved_errno;
}

static void
forget_block(void *block)
{
	struct native_allocations *native = &state;
	if (gate_enter(&native->gate))
		native_blocks_settle(
			native->blocks,
			native_blocks_detach(native->blocks, block), block,
			true);
	gate_leave(&native->gate);
}

static void *
resize_block(void *(*next)(void *, size_t), void *block, size_t size)
{
	struct native_allocations *native = &state;
	uint32_t place = gate_enter(&native->gate)
				 ? native_blocks_detach(native->blocks, block)
				 : 0;
	void *resized = next(block, size);
	native_blocks_settle(native->blocks, place, block,
			     resized != NULL || size == 0);
	gate_leave(&native->gate);
	return resized;
}

static struct malloc_watcher watcher = {
	.sample = sample_block, .forget = forget_block, .resize = resize_block};

int
native_check_preload(struct error *error)
{
	if (&ljprof_preload_1 != NULL && ljprof_preload_1.is_in_use())
		return 0;
	if (&ljprof_preload_1 != NULL)
		return error_set(error, ENOTSUP,
				 "option 'native' cannot work, because another "
				 "allocator comes before malloc.so; put "
				 "malloc.so first in LD_PRELOAD");
#ifndef __GLIBC__
	return error_set(error, ENOTSUP, "option 'native' needs glibc");
#endif
	Dl_info core = {.dli_fname = "ljprof/core.so"};
	fork_enter_loader();
	dladdr(&watcher, &core);
	fork_leave_loader();
	char directory[PATH_MAX];
	const char *name = strrchr(core.dli_fname, '/');
	snprintf(directory, sizeof(directory), "%.*s.",
		 name != NULL ? (int)(name + 1 - core.dli_fname) : 0,
		 core.dli_fname);
	char *absolute = realpath(directory, NULL);
	error_set(error, ENOTSUP,
		  "option 'native' needs the host to be started with "
		  "LD_PRELOAD=%s/malloc.so",
		  absolute != NULL ? absolute : directory);
	free(absolute);
	return -1;
}

static int
prepare_context(struct walk_context *context, struct error *error)
{
	if (getcontext(&context->walking) != 0)
		return error_from_errno(error, "cannot prepare a stack");
	context->walking.uc_stack = (stack_t){
		.ss_sp = context->stack, .ss_size = sizeof(context->stack)};
	context->walking.uc_link = &context->allocating;
	sigfillset(&context->walking.uc_sigmask);
	sigdelset(&context->walking.uc_sigmask, SIGSEGV);
	sigdelset(&context->walking.uc_sigmask, SIGBUS);
	return 0;
}

static int
map_context(struct walk_context **context, struct error *error)
{
	if (*context == NULL &&
	    (*context = pages_map(sizeof(**context))) == NULL)
		return error_out_of_memory(error);
	return prepare_context(*context, error);
}

static int
threads_start(struct sampler *sampler, const struct sampling *sampling,
	      struct error *error)
{
	(void)sampling;
	sampler->walkers[SOURCE_NATIVE_THREADS]->vm.global = 0;
	sampler->gates[SOURCE_NATIVE_THREADS] = &state.gate;
	return map_context(context_of(SOURCE_NATIVE_THREADS), error);
}

static int
native_start(struct sampler *sampler, const struct sampling *sampling,
	     struct error *error)
{
	struct native_allocations *native = &state;
	if (native_check_preload(error) != 0 ||
	    map_context(context_of(SOURCE_NATIVE), error) != 0)
		return -1;
	if (native->blocks == NULL &&
	    (native->blocks = pages_map(sizeof(*native->blocks))) == NULL)
		return error_out_of_memory(error);
	/* The kernel does not take back pages that the host has locked. */
	if (madvise(native->blocks, sizeof(*native->blocks), MADV_DONTNEED) !=
	    0)
		memset(native->blocks, 0, sizeof(*native->blocks));
	native->every = (double)sampling->interval;
	watched = sampler;
	watcher.counts = native->blocks->counts;
	watcher.run++;
	ljprof_preload_1.watch(&watcher);
	sampler->gates[SOURCE_NATIVE] = &native->gate;
	/* Only now is every free seen. */
	native->gate.is_open = true;
	return 0;
}

static void
unwatch(struct sampler *sampler)
{
	(void)sampler;
	ljprof_preload_1.watch(NULL);
}

const struct source source_native_threads = {.start = threads_start};
const struct source source_native = {native_start, .after_fork = unwatch,
				     .detach = unwatch};

struct native_blocks *
native_blocks(void)
{
	return state.blocks;
}

void
native_after_fork(void)
{
	state = (struct native_allocations){0};
}
