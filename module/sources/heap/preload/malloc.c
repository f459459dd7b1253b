/*
 * malloc.so, for LD_PRELOAD. Each function jumps through a pointer: to the next
 * allocator, or while core.so watches, to a function that also tells it. Runs
 * on any thread of any program, from before the first constructor.
 */
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/os/malloc_preload.h"

#define LOAD(variable) atomic_load_explicit(&(variable), memory_order_acquire)

/* Those that only return a new block: name, parameters, arguments, its size. */
/* clang-format off */
#define ALLOCATORS(X) \
	X(malloc, (size_t size), (size), size) \
	X(calloc, (size_t count, size_t size), (count, size), count * size) \
	X(aligned_alloc, (size_t alignment, size_t size), (alignment, size), size) \
	X(memalign, (size_t alignment, size_t size), (alignment, size), size) \
	X(valloc, (size_t size), (size), size) \
	X(pvalloc, (size_t size), (size), size)

#define FUNCTIONS(X) X(free, ) ALLOCATORS(X) X(realloc, ) X(posix_memalign, )
/* clang-format on */

#define DECLARE(name, ...)                                                     \
	static __typeof__(name) first_##name;                                  \
	static __typeof__(name) *_Atomic next_##name,                          \
		*_Atomic current_##name = first_##name;
FUNCTIONS(DECLARE)

static struct malloc_watcher *_Atomic watcher;
static _Atomic bool is_resolved;

static _Thread_local struct {
	struct malloc_thread sampling;
	/** Only the outermost call is sampled. */
	unsigned depth;
	bool is_resolving;
} self __attribute__((tls_model("initial-exec")));

static void *
refuse(void)
{
	errno = ENOMEM;
	return NULL;
}

/* Stand-ins for the aligning functions, each made from another. */

static void *
own_memalign(size_t alignment, size_t size)
{
	size_t power = sizeof(void *);
	while (power < alignment && power <= SIZE_MAX / 2)
		power *= 2;
	void *block = NULL;
	int status = next_posix_memalign(&block, power, size);
	if (status != 0)
		errno = status;
	return block;
}

static int
own_posix_memalign(void **block, size_t alignment, size_t size)
{
	if (alignment < sizeof(void *) || (alignment & (alignment - 1)) != 0)
		return EINVAL;
	void *made = next_memalign(alignment, size);
	if (made == NULL)
		return ENOMEM;
	*block = made;
	return 0;
}

/** As aligned_alloc() wants it, the size is a multiple of the alignment. */
static void *
round_up(__typeof__(memalign) *allocate, size_t alignment, size_t size)
{
	return __builtin_add_overflow(size, -size & (alignment - 1), &size)
		       ? refuse()
		       : allocate(alignment, size);
}

static void *
memalign_by_aligned_alloc(size_t alignment, size_t size)
{
	return round_up(next_aligned_alloc, alignment, size);
}

static void *
own_valloc(size_t size)
{
	return next_memalign(getpagesize(), size);
}

static void *
own_pvalloc(size_t size)
{
	return round_up(next_memalign, getpagesize(), size);
}

static bool
is_glibcs(const void *function)
{
	Dl_info its, libc;
	return dladdr(function, &its) != 0 &&
	       dladdr(dlsym(RTLD_NEXT, "gnu_get_libc_version"), &libc) != 0 &&
	       its.dli_fbase == libc.dli_fbase;
}

/**
 * Where the next allocator lacks a function, as jemalloc does pvalloc(), we
 * find glibc's, whose blocks its free() cannot take. One that has no way to
 * align is a wrapper of glibc's, or could not run the program without us.
 */
static void
fill_gaps(void)
{
	if (is_glibcs(next_free))
		return;
	if (is_glibcs(next_memalign)) {
		if (!is_glibcs(next_posix_memalign))
			next_memalign = own_memalign;
		else if (!is_glibcs(next_aligned_alloc))
			next_memalign = memalign_by_aligned_alloc;
		else
			return;
	}
	if (is_glibcs(next_posix_memalign))
		next_posix_memalign = own_posix_memalign;
	if (is_glibcs(next_aligned_alloc))
		next_aligned_alloc = next_memalign;
	if (is_glibcs(next_valloc))
		next_valloc = own_valloc;
	if (is_glibcs(next_pvalloc))
		next_pvalloc = own_pvalloc;
}

/**
 * Runs in the first call, which comes before any second thread. An older
 * dlsym() calls calloc(), and copes with its failure.
 */
static void
resolve(void)
{
	if (self.is_resolving)
		return;
	self.is_resolving = true;
	int saved_errno = errno;
#define RESOLVE(name, ...)                                                     \
	next_##name = (__typeof__(name) *)dlsym(RTLD_NEXT, #name);
	FUNCTIONS(RESOLVE)
	fill_gaps();
#define CONNECT(name, ...)                                                     \
	if (next_##name != NULL)                                               \
		current_##name = next_##name;
	FUNCTIONS(CONNECT)
	errno = saved_errno;
	is_resolved = true;
}

/** Ends a call that has raised the depth. The block is NULL if it failed. */
static inline void *
leave(void *block, size_t size)
{
	struct malloc_watcher *current = LOAD(watcher);
	if (block != NULL && self.depth == 1 &&
	    (self.sampling.run != LOAD(current->run) ||
	     (self.sampling.bytes_left -= (int64_t)size) < 0))
		current->sample(&self.sampling, block, size);
	self.depth--;
	return block;
}

static inline bool
may_be_followed(const void *block)
{
	return block != NULL &&
	       LOAD(LOAD(LOAD(watcher)->counts)[malloc_hash(block)]) != 0;
}

/* NOLINTBEGIN(bugprone-macro-parentheses,readability-inconsistent-*) */
#define DEFINE(name, parameters, arguments, bytes)                             \
	static void *first_##name parameters                                   \
	{                                                                      \
		resolve();                                                     \
		return next_##name != NULL ? LOAD(next_##name) arguments       \
					   : refuse();                         \
	}                                                                      \
	static void *watched_##name parameters                                 \
	{                                                                      \
		self.depth++;                                                  \
		return leave(LOAD(next_##name) arguments, bytes);              \
	}                                                                      \
	void *name parameters                                                  \
	{                                                                      \
		return LOAD(current_##name) arguments;                         \
	}
ALLOCATORS(DEFINE)

static void
first_free(void *block)
{
	resolve();
	if (next_free != NULL)
		LOAD(next_free)(block);
}

static void
watched_free(void *block)
{
	if (may_be_followed(block))
		LOAD(watcher)->forget(block);
	LOAD(next_free)(block);
}

void
free(void *block)
{
	LOAD(current_free)(block);
}

static void *
first_realloc(void *block, size_t size)
{
	resolve();
	return next_realloc != NULL ? LOAD(next_realloc)(block, size)
				    : refuse();
}

/** It counts as a free and an allocation. */
static void *
watched_realloc(void *block, size_t size)
{
	self.depth++;
	return leave(may_be_followed(block)
			     ? LOAD(watcher)->resize(next_realloc, block, size)
			     : LOAD(next_realloc)(block, size),
		     size);
}

void *
realloc(void *block, size_t size)
{
	return LOAD(current_realloc)(block, size);
}

/** Not passed on, since the next allocator may have none of its own. */
void *
reallocarray(void *block, size_t count, size_t size)
{
	size_t bytes;
	return __builtin_mul_overflow(count, size, &bytes)
		       ? refuse()
		       : realloc(block, bytes);
}

static int
first_posix_memalign(void **block, size_t alignment, size_t size)
{
	resolve();
	return next_posix_memalign != NULL
		       ? LOAD(next_posix_memalign)(block, alignment, size)
		       : ENOMEM;
}

static int
watched_posix_memalign(void **block, size_t alignment, size_t size)
{
	self.depth++;
	int status = LOAD(next_posix_memalign)(block, alignment, size);
	leave(status == 0 ? *block : NULL, size);
	return status;
}

int
posix_memalign(void **block, size_t alignment, size_t size)
{
	return LOAD(current_posix_memalign)(block, alignment, size);
}
/* NOLINTEND(bugprone-macro-parentheses,readability-inconsistent-*) */

static bool
is_in_use(void)
{
	return is_resolved;
}

static void
watch(struct malloc_watcher *wanted)
{
#define SWITCH(name, ...)                                                      \
	if (next_##name != NULL)                                               \
		current_##name = wanted != NULL ? watched_##name : next_##name;
	if (wanted != NULL)
		watcher = wanted;
	FUNCTIONS(SWITCH)
}

static void
ignore_thread(void)
{
	self.depth++;
}

const struct malloc_preload ljprof_preload_1 = {is_in_use, watch,
						ignore_thread};
