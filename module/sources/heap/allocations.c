/*
 * The source of the heap: an allocator in front of the VM's. It runs wherever
 * the VM allocates, but in no handler.
 */

#include <errno.h>
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/pages.h"
#include "reading/capture/stack.h"
#include "reading/capture/walker.h"
#include "reading/probe/probe.h"
#include "reading/signal/chain.h"
#include "sources/heap/allocations.h"
#include "sources/heap/byte_gaps.h"

/*
 * Whoever wraps the allocator after us goes on calling our function. Wrapping
 * theirs with the same one would make a loop, so each has a wrapper of its own.
 */
enum { WRAPPER_COUNT = 4 };

struct wrapper {
	/** Set once. Call it through atomic_load(), which GCC would leave out.
	 */
	_Atomic(lua_Alloc) original;
	/** The VM's thread counts it down; others set it to 0 to be heard. */
	_Atomic int64_t bytes_left;
	struct sampler *_Atomic sampler;
	/** The sampler's, which the fast path reaches in one load. */
	struct blocks *_Atomic blocks;
};

static struct wrapper wrappers[WRAPPER_COUNT];

/** Only the first VM has this source. */
static struct allocations {
	/** Guards the rest. */
	struct gate gate;
	struct wrapper *_Atomic wrapper;
	_Atomic(lua_Alloc) *slot;
	/** Never unmapped: a wrapper may be running at any time. */
	struct blocks *blocks;
	/** The blocks are those of this start. */
	_Atomic bool has_begun;
	/** The mean gap that was asked for, and that of the present gap. */
	double every, mean_gap;
	uint64_t random;
} state;

static int64_t
next_gap(struct allocations *heap, uint32_t latest_depth)
{
	heap->mean_gap = gap_mean(heap->every, latest_depth);
	return gap_draw(heap->mean_gap, &heap->random);
}

static void
begin(struct allocations *heap, const struct vm *vm)
{
	struct blocks *blocks = heap->blocks;
	/* The kernel does not take back pages that the host has locked. */
	if (madvise(blocks, sizeof(*blocks), MADV_DONTNEED) != 0)
		memset(blocks, 0,
		       offsetof(struct blocks, places) +
			       (blocks->last + 1) * sizeof(struct block));
	blocks->vm_white = (const uint8_t *)(vm->global + vm->layout.gc_white);
	blocks->white = *blocks->vm_white;
	heap->has_begun = true;
}

/** The frames that every allocation has: ours, and the VM's below Lua code. */
static uint32_t
allocator_depth(const struct stack *stack)
{
	uint32_t depth = stack->facts.leaf;
	while (depth < stack->count &&
	       stack->frames[depth].kind == FRAME_NATIVE &&
	       stack->frames[depth].object == stack->frames[0].object)
		depth++;
	return depth;
}

/**
 * Returns the place for the block, or 0. It comes first: the block may be the
 * stack.
 */
static uint32_t
take_sample(struct sampler *sampler, size_t size)
{
	struct recorder *recorder = sampler->recorders[SOURCE_HEAP];
	struct walker *walker = sampler->walkers[SOURCE_HEAP];
	struct registers registers;
	registers_here(&registers);
	walker_run(walker, signal_chain_peek_mode_here(), registers);
	recorder_add_stack(recorder, &walker->vm, &walker->stack,
			   allocator_depth(&walker->stack));
	sample_labels_read(&recorder->labels, walker, 0);
	double objects = gap_objects(state.mean_gap, size);
	uint32_t place = blocks_find_place(state.blocks);
	recorder->allocation =
		(struct allocation){place, .objects = (float)objects};
	bool is_sent = recorder_send(recorder, walker->stack.facts, 0,
				     llround(objects * (double)size));
	recorder_clear(recorder);
	return is_sent ? place : 0;
}

HEAP_SAMPLER_ENTRY __attribute__((noinline)) static void *
allocate_slowly(void *data, void *block, size_t old_size, size_t size,
		struct wrapper *wrapper)
{
	int saved_errno = errno;
	uint32_t place = 0;
	struct sampler *sampler = wrapper->sampler;
	struct allocations *heap = &state;
	struct blocks *blocks = wrapper->blocks;
	if (!gate_enter(&heap->gate) || heap->wrapper != wrapper) {
		wrapper->bytes_left = INT64_MAX;
	} else {
		if (!heap->has_begun) {
			begin(heap, &sampler->target.vm);
			wrapper->bytes_left = next_gap(heap, 0) - (int64_t)size;
		}
		blocks_note_flip(blocks);
		if (block != NULL)
			blocks_end(blocks, block);
		if (wrapper->bytes_left < 0 && size > 0) {
			place = take_sample(sampler, size);
			wrapper->bytes_left = next_gap(
				heap,
				sampler->walkers[SOURCE_HEAP]->stack.pushed);
		}
	}
	errno = saved_errno;
	block = atomic_load(&wrapper->original)(data, block, old_size, size);
	if (place != 0)
		blocks_begin(blocks, place, block);
	gate_leave(&heap->gate);
	return block;
}

/** A reallocation counts as a free and an allocation. */
static inline void *
allocate(struct wrapper *wrapper, void *data, void *block, size_t old_size,
	 size_t size)
{
	int64_t left = atomic_load_explicit(&wrapper->bytes_left,
					    memory_order_relaxed) -
		       (int64_t)size;
	atomic_store_explicit(&wrapper->bytes_left, left, memory_order_relaxed);
	if (__builtin_expect(
		    left < 0 || (block != NULL &&
				 *blocks_chain(wrapper->blocks, block) != 0),
		    0))
		return allocate_slowly(data, block, old_size, size, wrapper);
	return atomic_load(&wrapper->original)(data, block, old_size, size);
}

#define WRAPPER(index)                                                         \
	HEAP_SAMPLER_ENTRY static void *allocate_##index(                      \
		void *data, void *block, size_t old_size, size_t size)         \
	{                                                                      \
		return allocate(&wrappers[index], data, block, old_size,       \
				size);                                         \
	}

WRAPPER(0)
WRAPPER(1)
WRAPPER(2)
WRAPPER(3)

static const lua_Alloc wrapper_functions[WRAPPER_COUNT] = {
	allocate_0, allocate_1, allocate_2, allocate_3};

/** The wrapper that is, or may stand in front of, this allocator; or NULL. */
static struct wrapper *
choose_wrapper(lua_Alloc found)
{
	for (int i = 0; i < WRAPPER_COUNT; i++) {
		if (wrappers[i].original == NULL)
			wrappers[i].original = found;
		if (wrappers[i].original == found ||
		    wrapper_functions[i] == found)
			return &wrappers[i];
	}
	return NULL;
}

/** Puts the allocator back, unless another has been put in front since. */
static void
unwrap(struct sampler *sampler)
{
	(void)sampler;
	struct wrapper *wrapper = atomic_exchange(&state.wrapper, NULL);
	if (wrapper == NULL)
		return;
	lua_Alloc ours = wrapper_functions[wrapper - wrappers];
	atomic_compare_exchange_strong(state.slot, &ours, wrapper->original);
}

static int
heap_start(struct sampler *sampler, const struct sampling *sampling,
	   struct error *error)
{
	const struct vm *vm = &sampler->target.vm;
	struct allocations *heap = &state;
	if (vm_probed_layout(error) == NULL)
		return -1;
	if (vm->layout.gc_white == 0)
		return error_set(
			error, ENOTSUP,
			"cannot read the state of this VM's garbage collector");
	if (heap->blocks == NULL &&
	    (heap->blocks = pages_map(sizeof(*heap->blocks))) == NULL)
		return error_out_of_memory(error);
	signal_chain_refresh();
	heap->slot = (_Atomic(lua_Alloc) *)(vm->global + vm->layout.allocator);
	heap->every = (double)sampling->interval;
	heap->random = clock_ns(CLOCK_REALTIME);
	heap->has_begun = false;
	lua_Alloc found = *heap->slot;
	struct wrapper *wrapper = choose_wrapper(found);
	if (wrapper != NULL) {
		wrapper->sampler = sampler;
		wrapper->blocks = heap->blocks;
	}
	/* Only the function changes, so the VM never sees half a change. */
	if (wrapper == NULL ||
	    !atomic_compare_exchange_strong(
		    heap->slot, &found, wrapper_functions[wrapper - wrappers]))
		return error_set(error, EBUSY,
				 "the host keeps replacing the VM's allocator");
	heap->wrapper = wrapper;
	sampler->gates[SOURCE_HEAP] = &heap->gate;
	heap->gate.is_open = true;
	wrapper->bytes_left = 0;
	return 0;
}

/** Without the dispatcher, each sampled allocation would be slow. */
static int
heap_check(struct sampler *sampler, struct error *error)
{
	(void)sampler, (void)error;
	signal_chain_refresh();
	return 0;
}

const struct source source_heap = {heap_start, .check = heap_check,
				   .after_fork = unwrap, .detach = unwrap};

struct blocks *
allocations_blocks(void)
{
	const struct allocations *heap = &state;
	struct wrapper *wrapper = heap->wrapper;
	if (wrapper == NULL)
		return NULL;
	if (heap->has_begun)
		return heap->blocks;
	wrapper->bytes_left = 0;
	return NULL;
}

bool
allocations_are_displaced(void)
{
	const struct allocations *heap = &state;
	const struct wrapper *wrapper = heap->wrapper;
	return wrapper != NULL &&
	       *heap->slot != wrapper_functions[wrapper - wrappers];
}

void
allocations_after_fork(void)
{
	state = (struct allocations){0};
}
