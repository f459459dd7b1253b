/*
 * What was recorded of parked tasks, so that one which has not run since is not
 * walked again. Tasks that wait in one place share a copy. One thread.
 */
#pragma once

#include "reading/capture/recorder.h"

enum {
	CACHED_TASKS_MAX = 1 << 15,
	CACHED_STACKS_MAX = 1 << 12,
	CACHED_BYTES_MAX = 1 << 20
};

/** Large, so take it from pages_map(). All zeroes is empty. */
struct task_cache {
	/** Its frames refer to definitions of this epoch of the recorder. */
	uint32_t epoch;
	/** Entries of earlier generations are free. */
	uint32_t generation;
	uint32_t size;
	struct cached_task {
		/** Of the key and the version. */
		uint64_t hash;
		uint64_t request;
		int64_t started_ns;
		uint32_t generation, offset;
	} tasks[CACHED_TASKS_MAX];
	struct cached_stack {
		uint64_t hash;
		uint32_t generation, offset;
	} stacks[CACHED_STACKS_MAX];
	_Alignas(8) char bytes[CACHED_BYTES_MAX];
};

/** Keeps the sample that the recorder holds. */
void
task_cache_add(struct task_cache *cache, const struct task *task,
	       const struct recorder *recorder, struct sample_facts facts);

/** Puts the task's sample into the recorder, if it is known. */
bool
task_cache_recall(const struct task_cache *cache, const struct task *task,
		  struct recorder *recorder, struct sample_facts *facts);
