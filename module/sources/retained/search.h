/*
 * A breadth-first search of the Lua heap, so each object is met first by its
 * shortest path. In a copy of the process, which may have been made in the
 * middle of any change: every reference and size is checked.
 *
 * It goes in three rounds: what has a name, the unnamed slots of stacks, and
 * what only the VM holds.
 */
#pragma once

#include "reading/vm/frames.h"
#include "reading/vm/objects.h"
#include "sources/retained/paths.h"

enum { WEAKNESS_MEMO_SIZE = 64 };

/** Of objects with their paths. It wraps around. */
struct object_queue {
	uint64_t *entries;
	uint64_t head, tail, capacity;
};

struct named_key {
	uintptr_t string;
	bool is_module;
};

struct search {
	const struct vm *vm;
	struct budget budget;
	struct paths paths;
	uint64_t heap_size;
	struct vm_array c_types;
	/** The first of the two passes only gathers the keys to be shown. */
	bool is_scouting;
	struct table keys;
	/** The chunk that keys_trust() saw last. */
	struct {
		uintptr_t chunk;
		bool is_program;
	} judged;
	/** By region of the address space, a bit for each object that was met.
	 * Marking the objects themselves would copy their pages. */
	uint8_t **marks;
	/** The last two wait until all that has a name has been met. */
	struct object_queue queue, coroutines, weak_tables;
	struct {
		uintptr_t metatable;
		unsigned weakness;
	} weakness_memo[WEAKNESS_MEMO_SIZE];
	struct frame_list frames;
	/** The memory limit has been reached. */
	bool failed;
};

/** False for no memory. Nothing is freed: the copy ends instead. */
bool
search_create(struct search *search, const struct vm *vm, size_t memory_limit);

/** Forgets all that it has met, but for the keys. */
void
search_end_scouting(struct search *search);

bool
search_has_met(const struct search *search, uintptr_t object);

/** Whether it is an object of that type that has not been met. */
static inline bool
search_is_new(const struct search *search, uintptr_t object, enum vm_type type)
{
	if (search->is_scouting && (type == VM_STRING || type == VM_CDATA))
		return false;
	return peek_is_plausible(object) && !search_has_met(search, object) &&
	       vm_is(search->vm, object, type);
}

/** Counts a new object under the path, and queues it for its references. */
void
search_add(struct search *search, uintptr_t object, enum vm_type type,
	   uint32_t path);

/* These pass over what is not new, and only then make the step's path. */

void
search_meet(struct search *search, uintptr_t object, enum vm_type type,
	    struct step step);

void
search_meet_value(struct search *search, uint64_t value, struct step step);

/** For an object of any type that counts as a part of its holder. */
void
search_meet_part(struct search *search, uintptr_t object, uint32_t path);

void
object_queue_push(struct search *search, struct object_queue *queue,
		  uintptr_t object, uint32_t path);

/** 0 if it is empty. */
uintptr_t
object_queue_pop(struct object_queue *queue, uint32_t *path);

/** Leaves each live object in the search's paths. */
void
references_follow(struct search *search);
