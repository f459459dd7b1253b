/* The VM that is profiled, and the thread that runs it. */
#pragma once

#include <lua.h>
#include <pthread.h>
#include <stdbool.h>
#include <sys/types.h>
#include <time.h>

#include "base/error.h"
#include "reading/vm/layout.h"

struct target {
	/** A coroutine that lives as long as the VM; NULL without a VM. */
	lua_State *state;
	/** Its `global` is 0 where the VM cannot be read. */
	struct vm vm;
	pthread_t thread;
	pid_t thread_id;
	clockid_t cpu_clock;
};

/** Describes the VM and the calling thread. */
void
target_describe(struct target *target, lua_State *state);

/** Also gives the thread a stack for our handlers. */
int
target_init(struct target *target, lua_State *state, struct error *error);

/** Fails unless it has a VM that we may call or copy. */
int
target_check(const struct target *target, struct error *error);

/** Notes the calling thread, which after a fork is a new one. */
void
target_note_thread(struct target *target);

/** A timer on the thread's CPU clock that signals it. Sets errno. */
int
target_create_timer(const struct target *target, int signo, void *value,
		    timer_t *timer);

/** Signal-safe. */
static inline bool
target_is_this_thread(const struct target *target)
{
	return target->state != NULL && target->thread == pthread_self();
}
