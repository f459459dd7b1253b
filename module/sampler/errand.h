/*
 * Has the VM's thread do something for another thread. An errand travels by
 * SIGURG, which is ignored by default and so can harm no later program.
 */
#pragma once

#include <signal.h>

#include "base/clock.h"
#include "sampler/target.h"

#define ERRAND_PATIENCE_NS NS_PER_SECOND

/** Runs in a signal handler, wherever the thread was. */
typedef void
signal_errand(const ucontext_t *context, void *argument);

/** Runs where the Lua API may be used, under lua_cpcall(). */
typedef void
lua_errand(lua_State *L, void *argument);

/* Both wait up to a second, and then fail with ETIMEDOUT; nothing has run. */

int
errand_in_signal(const struct target *target, signal_errand *run,
		 void *argument, struct error *error);

/** On the VM's own thread, this is a plain call. */
int
errand_in_lua(const struct target *target, lua_errand *run, void *argument,
	      struct error *error);

/**
 * Unlike errand_in_signal(), never cuts a system call short: a CPU timer sends
 * the signal. False if none of the kernel's next ticks finds the thread
 * running.
 */
bool
errand_on_tick(const struct target *target, signal_errand *run, void *argument);

/** Has `run` called when the VM next runs Lua code, however late. */
void
errand_in_lua_eventually(const struct target *target, lua_errand *run);

/** Has `run` called at the next errand_serve(). */
void
errand_defer(lua_errand *run);

/** Runs what is waiting for the VM. The VM's thread only. */
void
errand_serve(lua_State *L);

/** A descriptor that is readable while an errand waits, for an event loop. */
int
errand_descriptor(void);
