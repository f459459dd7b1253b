/*
 * What a host knows of its requests and of its tasks: the fibers or coroutines
 * that it switches between. Signal-safe.
 *
 * Tasks are read from a thread of ours while the VM's thread runs on, so any
 * read may be stale or torn. A look before a walk and one after it tell whether
 * the task has stayed parked.
 */
#pragma once

#include "reading/arch/arch.h"
#include "reading/vm/layout.h"

/** The labels that a host gives without being asked. */
enum host_key {
	HOST_FIBER,
	HOST_LOCATION,
	HOST_PHASE,
	HOST_PROCEDURE,
	HOST_THREAD,
	HOST_WORKER,
	HOST_KEY_COUNT
};

/** As much as Tarantool keeps inline. */
enum {
	FIBER_NAME_MAX = 40,
	PLACE_NAME_MAX = 80,
	PHASE_NAME_MAX = 24,
	THREAD_NAME_MAX = 16
};

/** Empty texts and zeroes are what is not known. */
struct host_facts {
	/** 0 outside any request. Differs for two that are close in time. */
	uint64_t request;
	/** When that began, since the Unix epoch. */
	int64_t started_ns;
	char fiber[FIBER_NAME_MAX], phase[PHASE_NAME_MAX];
	/** The value of `place_key`: HOST_LOCATION or HOST_PROCEDURE. */
	char place[PLACE_NAME_MAX];
	uint8_t place_key;
	/** Set only where several threads, or processes, are sampled. */
	char thread[THREAD_NAME_MAX];
	int worker;
};

static inline void
host_facts_clear(struct host_facts *facts)
{
	facts->request = facts->started_ns = facts->worker = 0;
	facts->thread[0] = facts->fiber[0] = facts->phase[0] = facts->place[0] =
		'\0';
}

/** A task that waits. */
struct task {
	/** Its name in the host's list. */
	uintptr_t key;
	/** Changes whenever its stack or its request may have. */
	uint64_t version;
	/** It cannot be a request of the host's, so a walk may be saved. */
	bool is_background;
	/** Another task, or the running code, counts its request's time. */
	bool is_redundant;
	/** On nginx, the connection that holds its request's labels. */
	uintptr_t connection;
	/** The innermost coroutine of a task that has only Lua frames, or 0. */
	uintptr_t coroutine;
	/** Otherwise, where a switch has left its registers on its stack. */
	uintptr_t saved_sp;
};

/** All zeroes is the start of the list. Its meaning is the host's. */
struct task_cursor {
	uintptr_t words[4];
};

/** Where a walk has found the outermost Lua code. Zeroes if there was none. */
struct outermost {
	uintptr_t coroutine, proto, function;
	/** The native stack's ends. `root` is 0 unless the walk got there. */
	uintptr_t walked_from, root;
};

struct host {
	/** Of the task with that key, or with 0 of the code that is running. */
	void (*describe)(const struct vm *vm, uintptr_t key,
			 struct outermost outermost, struct host_facts *facts);
	/**
	 * NULL if tasks cannot be listed. The key of the next task, or 0 at the
	 * end. If the list changes under the cursor, a task may come twice; one
	 * that was there throughout comes.
	 */
	uintptr_t (*next_task)(const struct vm *vm, struct task_cursor *cursor);
	/** False unless it is alive and parked: not running, dead or cached. */
	bool (*look)(const struct vm *vm, uintptr_t key, struct task *task);
	/** What its probe could not find, as a warning, or NULL. Any thread. */
	const char *(*shortfall)(void);
};

/** Set by the probe of the host that this is. Otherwise NULL. */
extern const struct host *_Atomic current_host;

/** A number in a structure that has been copied whole. */
static inline uint64_t
field_at(const char *bytes, size_t offset, size_t size)
{
	uint64_t value = 0;
	__builtin_memcpy(&value, bytes + offset, size);
	return value;
}

enum { STATUS_YIELD = 1 };

bool
coroutine_has_yielded(const struct vm *vm, uintptr_t coroutine);

/** A `version` for a coroutine that has yielded: a hash of its stack. Or 0. */
uint64_t
coroutine_version(const struct vm *vm, uintptr_t coroutine);

/** The same, given the two ends of that stack. */
uint64_t
stack_version(const struct vm *vm, uintptr_t at, uintptr_t base);
