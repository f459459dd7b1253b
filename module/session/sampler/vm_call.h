/*
 * Has the VM's thread do something for another thread. A call travels by
 * SIGURG, which is ignored by default and so can harm no later program.
 */
#pragma once

#include <signal.h>

#include "base/clock.h"
#include "session/sampler/target.h"

#define VM_CALL_TIMEOUT_NS NS_PER_SECOND

/** Runs in a signal handler, wherever the thread was. */
typedef void
signal_callback(const ucontext_t *context, void *argument);

/** Runs where the Lua API may be used, under lua_cpcall(). */
typedef void
lua_callback(lua_State *L, void *argument);

/** A call that nobody waits for. It must be static. Set only `run`. */
struct deferred_call {
	lua_callback *run;
	_Atomic bool is_wanted, is_listed;
	struct deferred_call *next;
};

/* Both wait up to a second, and then fail with ETIMEDOUT; nothing has run. */

int
vm_call_in_signal(const struct target *target, signal_callback *run,
		  void *argument, struct error *error);

/** On the VM's own thread, this is a plain call. */
int
vm_call_in_lua(const struct target *target, lua_callback *run, void *argument,
	       struct error *error);

/**
 * Unlike vm_call_in_signal(), never cuts a system call short: a CPU timer sends
 * the signal. ETIMEDOUT if the kernel's next ticks find the thread not running.
 */
int
vm_call_on_tick(const struct target *target, signal_callback *run,
		void *argument, struct error *error);

/** Only this VM is ever given a hook. NULL once it is being closed. */
void
vm_call_attach(lua_State *vm);

/** On the VM's thread, also in a handler: whether the VM may be read. */
bool
vm_call_is_attached(const lua_State *vm);

/** Whether the calls are meant for a VM other than this. */
bool
vm_call_is_for_another(const lua_State *vm);

/**
 * Has it run once the VM runs Lua code, however late. Ends no sleep,
 * unless the kernel refuses a CPU timer.
 */
void
vm_call_eventually(const struct target *target, struct deferred_call *call);

/**
 * The same with no signal and no hook, so only through the descriptor below.
 * False if nobody listens to that.
 */
bool
vm_call_gently(const struct target *target, struct deferred_call *call);

/** Has it run at the next vm_call_serve(). */
void
vm_call_defer(struct deferred_call *call);

/** Runs what is waiting for the VM. The VM's thread only. */
void
vm_call_serve(lua_State *L);

/**
 * A descriptor that is readable while a call waits, for an event loop; or -1.
 * It changes if the host closes it. The VM's thread only.
 */
int
vm_call_descriptor(void);

void
vm_call_after_fork(void);
