/* Requests and coroutines of nginx's Lua module. Signal-safe. */
#pragma once

#include "reading/hosts/host.h"

/** What a label lasts for: a request with its subrequests, or a timer's run. */
struct nginx_owner {
	uintptr_t connection;
	/** Never the same for two. 0 if there is no owner. */
	uint64_t serial;
};

struct nginx_request {
	uintptr_t address, contexts, location_conf;
	struct nginx_owner owner;
	/** The module has made it up, and no client waits for it. */
	bool is_fake;
	/** Of its connection's requests, this is the one that may send. */
	bool is_active;
};

/** False unless a live request is there. */
bool
nginx_request_read(const struct vm *vm, uintptr_t address,
		   struct nginx_request *request);

/** The Lua module's context of a request, or 0. */
uintptr_t
nginx_context(const struct vm *vm, const struct nginx_request *request);

/** For a coroutine that runs or waits now. Zeroes on other hosts. */
struct nginx_owner
nginx_owner_of(const struct vm *vm, uintptr_t coroutine);

bool
nginx_owner_lives(const struct vm *vm, struct nginx_owner owner);

/**
 * The coroutine that has resumed or spawned this one, or 0. nginx suspends it
 * meanwhile, so it is not on the stack.
 */
uintptr_t
nginx_parent(const struct vm *vm, uintptr_t coroutine);

/** The same, but 0 for a light thread, whose parent has gone on meanwhile. */
uintptr_t
nginx_resumer(const struct vm *vm, uintptr_t coroutine);

/* The parts of its struct host. A task is an entry thread or a light thread. */

void
nginx_describe(const struct vm *vm, uintptr_t key, struct outermost outermost,
	       struct host_facts *facts);

uintptr_t
nginx_next_task(const struct vm *vm, struct task_cursor *cursor);

bool
nginx_look(const struct vm *vm, uintptr_t key, struct task *task);

/** The Lua table that anchors the tasks of the VM that is profiled. */
extern _Atomic uintptr_t nginx_anchors;
