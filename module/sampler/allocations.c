/*
 * The allocator that samples. It runs wherever the VM allocates, but in no
 * handler.
 */
#include "sampler/allocations.h"

#include <errno.h>
#include <math.h>

#include "base/clock.h"
#include "base/util.h"
#include "capture/sample_labels.h"
#include "os/pages.h"
#include "os/thread.h"
#include "probe/probe.h"
#include "signal/chain.h"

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
};

static struct wrapper wrappers[WRAPPER_COUNT];

/** Never unmapped: a wrapper may be running at any time. */
static struct blocks *_Atomic blocks;
static struct walker *walker;

static struct {
	/**
	 * The VM's thread owns the rest while this is set, or while it is busy.
	 */
	struct wrapper *_Atomic active;
	_Atomic int busy;
	/** The blocks are those of this start. */
	_Atomic bool has_begun;
	_Atomic(lua_Alloc) *slot;
	struct recorder *recorder;
	double every;
	uint64_t random;
} heap;

/**
 * The gaps of a Poisson process, so that each byte is as likely as any other.
 */
static int64_t
next_gap(void)
{
	heap.random += 0x9e3779b97f4a7c15U;
	double uniform =
		(double)((hash_mix(hash_mix(0, heap.random), 0) >> 11) + 1) *
		0x1p-53;
	return (int64_t)(-log(uniform) * heap.every);
}

static void
begin(void)
{
	madvise(blocks, sizeof(*blocks), MADV_DONTNEED);
	blocks->vm_white = (const uint8_t *)(walker->vm.global +
					     walker->vm.layout.gc_white);
	blocks->white = *blocks->vm_white;
	heap.has_begun = true;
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
take_sample(size_t size)
{
	struct recorder *recorder = heap.recorder;
	struct registers registers;
	registers_here(&registers);
	walker_run(walker, signal_chain_peek_mode_here(), registers);
	recorder_add_stack(recorder, &walker->vm, &walker->stack,
			   allocator_depth(&walker->stack));
	sample_labels_read(&recorder->labels, walker);
	double objects = -1 / expm1(-(double)size / heap.every);
	uint32_t place = blocks_find_place(blocks);
	recorder->allocation = (struct allocation){place, (float)objects};
	bool is_sent = recorder_send(recorder, walker->stack.facts, 0,
				     llround(objects * (double)size));
	recorder_clear(recorder);
	return is_sent ? place : 0;
}

__attribute__((noinline)) static void *
allocate_slowly(void *data, void *block, size_t old_size, size_t size,
		struct wrapper *wrapper)
{
	int saved_errno = errno;
	uint32_t place = 0;
	heap.busy++;
	if (heap.active != wrapper) {
		wrapper->bytes_left = INT64_MAX;
	} else {
		if (!heap.has_begun) {
			begin();
			wrapper->bytes_left = next_gap() - (int64_t)size;
		}
		blocks_note_flip(blocks);
		if (block != NULL)
			blocks_end(blocks, block);
		if (wrapper->bytes_left < 0 && size > 0) {
			place = take_sample(size);
			wrapper->bytes_left = next_gap();
		}
	}
	errno = saved_errno;
	block = atomic_load(&wrapper->original)(data, block, old_size, size);
	if (place != 0)
		blocks_begin(blocks, place, block);
	heap.busy--;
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
	if (__builtin_expect(left < 0 || (block != NULL &&
					  *blocks_chain(blocks, block) != 0),
			     0))
		return allocate_slowly(data, block, old_size, size, wrapper);
	return atomic_load(&wrapper->original)(data, block, old_size, size);
}

#define WRAPPER(index)                                                         \
	static void *allocate_##index(void *data, void *block,                 \
				      size_t old_size, size_t size)            \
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

/** Only the function changes, in one store, so the VM never sees half of it. */
static struct wrapper *
wrap(void)
{
	lua_Alloc found = *heap.slot;
	for (int i = 0; i < WRAPPER_COUNT; i++) {
		if (found == wrapper_functions[i])
			return &wrappers[i];
	}
	for (int i = 0; i < WRAPPER_COUNT; i++) {
		if (wrappers[i].original == NULL)
			wrappers[i].original = found;
		if (wrappers[i].original == found)
			return atomic_compare_exchange_strong(
				       heap.slot, &found, wrapper_functions[i])
				       ? &wrappers[i]
				       : NULL;
	}
	return NULL;
}

int
allocations_start(const struct target *target, struct recorder *recorder,
		  int64_t every, struct error *error)
{
	if (vm_probed_layout(error) == NULL)
		return -1;
	if (target->vm.layout.gc_white == 0)
		return error_set(
			error, ENOTSUP,
			"cannot read the state of this VM's garbage collector");
	if (blocks == NULL)
		blocks = pages_map(sizeof(*blocks));
	if (walker == NULL)
		walker = pages_map(sizeof(*walker));
	if (blocks == NULL || walker == NULL)
		return error_out_of_memory(error);
	signal_chain_refresh();
	walker->vm = target->vm;
	heap.slot = (_Atomic(lua_Alloc) *)(target->vm.global +
					   target->vm.layout.allocator);
	heap.recorder = recorder;
	heap.every = (double)every;
	heap.random = clock_ns(CLOCK_REALTIME);
	heap.has_begun = false;
	heap.active = wrap();
	if (heap.active == NULL)
		return error_set(error, EBUSY,
				 "the host keeps replacing the VM's allocator");
	heap.active->bytes_left = 0;
	return 0;
}

struct blocks *
allocations_blocks(void)
{
	struct wrapper *wrapper = heap.active;
	if (wrapper == NULL)
		return NULL;
	if (heap.has_begun)
		return blocks;
	wrapper->bytes_left = 0;
	return NULL;
}

bool
allocations_are_displaced(void)
{
	const struct wrapper *wrapper = heap.active;
	return wrapper != NULL &&
	       *heap.slot != wrapper_functions[wrapper - wrappers];
}

static void
unwrap(void)
{
	struct wrapper *wrapper = atomic_exchange(&heap.active, NULL);
	if (wrapper == NULL)
		return;
	lua_Alloc ours = wrapper_functions[wrapper - wrappers];
	atomic_compare_exchange_strong(heap.slot, &ours, wrapper->original);
}

void
allocations_stop(void)
{
	unwrap();
	/* Bounded, since a debugger may hold the thread there. */
	for (int i = 0; heap.busy > 0 && i < 20000; i++)
		thread_sleep(NS_PER_MS / 20);
}

static void
allocations_after_fork(void)
{
	unwrap();
	heap.busy = 0;
}

__attribute__((constructor)) static void
allocations_on_load(void)
{
	pthread_atfork(NULL, NULL, allocations_after_fork);
}
