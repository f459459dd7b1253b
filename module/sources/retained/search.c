/* The marks and the queue of the search. In a copy of the process. */
#include "sources/retained/search.h"

#include <string.h>

enum {
	/** No two objects start within so many bytes. */
	GRAIN_BITS = 4,
	REGION_BITS = 27,
	REGION_MARKS = 1 << (REGION_BITS - GRAIN_BITS - 3),
	/** An entry of a queue is an address, less its zeroes, and a path. */
	ALIGNMENT_BITS = 3,
	PATH_BITS = 18,
	/** All that has references is at least as large. */
	HOLDER_BYTES_MIN = 32,
	PREFETCH_DISTANCE = 8,
	ENTRIES_MIN = 1 << 16,
	FRAMES_MAX = 1 << 16,
};

#define REGION_COUNT ((PEEK_HIGHEST >> REGION_BITS) + 1)

_Static_assert(PATHS_MAX <= 1 << PATH_BITS, "a path fits in an entry");

static bool
object_queue_create(struct search *search, struct object_queue *queue,
		    uint64_t capacity)
{
	*queue = (struct object_queue){
		budget_new(&search->budget, capacity * sizeof(uint64_t)),
		.capacity = capacity};
	return queue->entries != NULL;
}

bool
search_create(struct search *search, const struct vm *vm, size_t memory_limit)
{
	*search = (struct search){
		.vm = vm,
		.budget = {.limit = memory_limit, .is_paged = true},
		.heap_size = vm_heap_size(vm),
		.c_types = vm_c_types(vm),
		.is_scouting = true,
		.keys = TABLE_OF(uintptr_t, struct named_key)};
	search->keys.budget = &search->budget;
	search->marks =
		budget_new(&search->budget, REGION_COUNT * sizeof(uint8_t *));
	search->frames = (struct frame_list){
		budget_new(&search->budget,
			   FRAMES_MAX * sizeof(struct lua_frame)),
		0, FRAMES_MAX};
	uint64_t holders = search->heap_size / HOLDER_BYTES_MIN;
	return search->marks != NULL && search->frames.items != NULL &&
	       paths_create(&search->paths, &search->budget) &&
	       object_queue_create(search, &search->queue,
				   ENTRIES_MIN + holders) &&
	       object_queue_create(search, &search->coroutines,
				   ENTRIES_MIN + holders / 8) &&
	       object_queue_create(search, &search->weak_tables,
				   ENTRIES_MIN + holders / 2);
}

void
search_end_scouting(struct search *search)
{
	search->is_scouting = false;
	paths_clear(&search->paths);
	for (size_t i = 0; i < REGION_COUNT; i++) {
		if (search->marks[i] != NULL)
			memset(search->marks[i], 0, REGION_MARKS);
	}
}

void
object_queue_push(struct search *search, struct object_queue *queue,
		  uintptr_t object, uint32_t path)
{
	search->failed |= queue->head - queue->tail == queue->capacity;
	if (!search->failed)
		queue->entries[queue->head++ % queue->capacity] =
			(uint64_t)object >> ALIGNMENT_BITS << PATH_BITS | path;
}

uintptr_t
object_queue_pop(struct object_queue *queue, uint32_t *path)
{
	if (queue->tail == queue->head)
		return 0;
	uint64_t entry = queue->entries[queue->tail % queue->capacity],
		 later = queue->entries[(queue->tail + PREFETCH_DISTANCE) %
					queue->capacity];
	queue->tail++;
	__builtin_prefetch((
		const void *)(uintptr_t)(later >> PATH_BITS << ALIGNMENT_BITS));
	*path = entry % (1 << PATH_BITS);
	return entry >> PATH_BITS << ALIGNMENT_BITS;
}

static size_t
grain_of(uintptr_t object)
{
	return object % (1 << REGION_BITS) >> GRAIN_BITS;
}

bool
search_has_met(const struct search *search, uintptr_t object)
{
	const uint8_t *marks = search->marks[object >> REGION_BITS];
	return marks != NULL &&
	       (marks[grain_of(object) / 8] >> grain_of(object) % 8 & 1) != 0;
}

void
search_add(struct search *search, uintptr_t object, enum vm_type type,
	   uint32_t path)
{
	uint8_t **marks = &search->marks[object >> REGION_BITS];
	if (*marks == NULL)
		*marks = budget_new(&search->budget, REGION_MARKS);
	search->failed |= *marks == NULL;
	uint64_t size =
		vm_object_size(search->vm, object, type, search->c_types);
	if (*marks == NULL || size > search->heap_size)
		return;
	(*marks)[grain_of(object) / 8] |= 1 << grain_of(object) % 8;
	paths_hold(&search->paths, path,
		   type == VM_UPVALUE ? VM_FUNCTION : (int)type, size);
	if (type != VM_STRING && type != VM_CDATA && type != VM_UPVALUE)
		object_queue_push(search, &search->queue, object, path);
}

void
search_meet(struct search *search, uintptr_t object, enum vm_type type,
	    struct step step)
{
	if (search_is_new(search, object, type))
		search_add(search, object, type,
			   paths_take(&search->paths, step));
}

void
search_meet_value(struct search *search, uint64_t value, struct step step)
{
	enum vm_type type = VM_STRING;
	uintptr_t object = vm_any_object(search->vm, value, &type);
	search_meet(search, object, type, step);
}

void
search_meet_part(struct search *search, uintptr_t object, uint32_t path)
{
	enum vm_type type = VM_GET(8, search->vm, object, type);
	if (type >= VM_STRING && type <= VM_USERDATA &&
	    search_is_new(search, object, type))
		search_add(search, object, type, path);
}
