/*
 * The VMs that are sampled, each on a thread of its own. The *first* has the
 * session's sampler, and with it every source. A *further* one has a sampler
 * for its CPU time and its waits. When the first ends, the oldest further one
 * takes its place, so there is no further VM without a first.
 *
 * Any thread, under the session's lock. Further VMs come and go under the
 * store's too, so either will do for reading them.
 */
#pragma once

#include "base/os/lock.h"
#include "session/sampler/sampler.h"
#include "session/store/store.h"

/** Never freed; one without a target is there for the next VM. */
struct further_vm {
	struct further_vm *next;
	/** When it came, and what its thread's CPU clock read then. */
	int64_t joined_ns, joined_cpu_ns;
	struct sampler sampler;
};

extern struct vms {
	struct further_vm *_Atomic further;
	_Atomic uint32_t further_count;
	_Atomic bool has_had_further;
	/** The first has called attach(), so no other VM may displace it. */
	bool is_first_attached;
	/** Its thread has ended, with this on its CPU clock; or 0. */
	int64_t first_ended_cpu_ns;
	/** With the clocks of the present threads, gives the time of all. */
	int64_t past_cpu_ns;
} vms;

void
vms_init(struct sampler *first_sampler, struct store *session_store);

/** NULL unless it is a further VM. */
struct further_vm *
vms_find(const lua_State *vm);

/** The sampler of the VM that has this thread, or NULL. */
struct sampler *
vms_sampler_on(pid_t thread_id);

/** Makes it the first, while nothing is sampled. */
void
vms_set_first(const struct target *target);

/** Adds a further VM, as yet unsampled. NULL for no memory. */
struct further_vm *
vms_add(const struct target *target);

/** Makes the first a further VM. vms_set_first() must follow. */
int
vms_demote(struct error *error);

/** Also stops its sources. */
void
vms_remove(struct further_vm *vm);

/** Gives the first's place to the oldest further VM, as yet unsampled. */
void
vms_promote(void);

/** As sources_adjust() and sources_check(), for all VMs. */
int
vms_adjust(const struct sampling wanted[SOURCE_COUNT], struct error *error);

int
vms_check(struct error *error);

/** Lets go of the lock meanwhile; see cpu_timers_complete(). */
void
vms_complete_timers(struct lock *lock);

/** The CPU time of the sampled threads besides the first's. */
int64_t
vms_further_cpu_ns(void);

/** How many bytes have ever been written to the rings. */
uint64_t
vms_bytes_written(void);

/** The Lua heaps of the further VMs, and their recorders. */
struct further_memory {
	uint64_t lua_heap, own;
};

/** Under no lock: it takes the store's. */
struct further_memory
vms_further_memory(void);

/** Says that only the first VM is covered, if there are others. Either lock. */
bool
vms_caveat(char text[WARNING_SIZE_MAX]);

/** Leaves only the VM of the thread that has forked, as the first. */
void
vms_after_fork(void);
