/* The jit.profile engine. Its callback runs in a hook on the VM's thread. */
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/util.h"
#include "sampler/api_frames.h"
#include "sampler/cpu_clock.h"
#include "sampler/engine.h"
#include "sampler/vm_call.h"

typedef void
profile_callback(void *data, lua_State *L, int samples, int state);

static struct {
	/** Held by the callback, which is no signal handler. */
	pthread_mutex_t lock;
	bool is_active;
	struct sampling sampling;
	struct cpu_clock clock;
	void (*start)(lua_State *L, const char *mode,
		      profile_callback *callback, void *data);
	void (*stop)(lua_State *L);
	struct sigaction action;
} engine = {.lock = PTHREAD_MUTEX_INITIALIZER};

static enum vm_state
state_from_letter(int letter)
{
	switch (letter) {
	case 'N':
		return VM_TRACE;
	case 'C':
		return VM_CFUNC;
	case 'G':
		return VM_GC;
	case 'J':
		return VM_RECORD;
	default:
		return VM_LFUNC;
	}
}

static void
record_frames(lua_State *L, struct recorder *recorder,
	      struct sample_facts *facts)
{
	if (vm_state_frame(facts->state) != NULL) {
		recorder_add_marker(recorder, FRAME_STATE, facts->state);
		facts->leaf = 1;
	}
	struct api_frame frame;
	for (int level = 0; api_frame_read(L, level, &frame); level++) {
		/* Each level is found by a walk from the top. */
		if (level == STACK_DEPTH_MAX / 2) {
			recorder_add_marker(recorder, FRAME_TRUNCATED,
					    facts->state);
			facts->is_truncated = true;
			break;
		}
		recorder_add_function(recorder, &frame.origin, frame.name,
				      frame.line);
	}
}

static void
stop_in_vm(lua_State *L, void *argument)
{
	(void)argument;
	engine.stop(L);
}

static void
on_tick(void *data, lua_State *L, int samples, int state)
{
	(void)data;
	/*
	 * The VM's count is of the whole process, and of kernel ticks at best.
	 */
	(void)samples;
	pthread_mutex_lock(&engine.lock);
	int64_t weight = engine.is_active ? cpu_clock_charge(&engine.clock) : 0;
	if (weight > 0) {
		struct sample_facts facts = {.state = state_from_letter(state)};
		if (engine.sampling.wants_frames)
			record_frames(L, engine.sampling.recorder, &facts);
		recorder_send(engine.sampling.recorder, facts,
			      clock_ns(CLOCK_MONOTONIC), weight);
		recorder_clear(engine.sampling.recorder);
	}
	pthread_mutex_unlock(&engine.lock);
}

static void
start_in_vm(lua_State *L, void *argument)
{
	(void)L;
	struct error *error = argument;
	/* The VM puts back the handler that it found, so that must be ours. */
	if (sigprof_claim(error) != 0)
		return;
	char mode[32];
	snprintf(mode, sizeof(mode), "fi%d",
		 (int)MAX(engine.sampling.interval_ns / NS_PER_MS, 1));
	engine.start(engine.sampling.target->state, mode, on_tick, NULL);
	sigaction(SIGPROF, NULL, &engine.action);
	error->code = 0;
}

static void
set_active(bool is_active)
{
	pthread_mutex_lock(&engine.lock);
	engine.is_active = is_active;
	pthread_mutex_unlock(&engine.lock);
}

static int
jit_profile_start(const struct sampling *sampling, struct error *shortfall,
		  struct error *error)
{
	*(void **)&engine.start = dlsym(RTLD_DEFAULT, "luaJIT_profile_start");
	*(void **)&engine.stop = dlsym(RTLD_DEFAULT, "luaJIT_profile_stop");
	if (engine.start == NULL || engine.stop == NULL)
		return error_set(error, ENOTSUP,
				 "this host has no jit.profile");
	engine.sampling = *sampling;
	error_out_of_memory(error);
	if (vm_call_in_lua(sampling->target, start_in_vm, error, error) != 0 ||
	    error->code != 0)
		return -1;
	cpu_clock_init(&engine.clock, sampling->target, sampling->interval_ns);
	set_active(true);
	if (sampling->interval_ns < kernel_tick_ns())
		error_set(shortfall, ENOTSUP,
			  "jit.profile uses an interval timer");
	return 0;
}

static void
jit_profile_stop(void)
{
	set_active(false);
	vm_call_eventually(engine.sampling.target, stop_in_vm);
}

static int
jit_profile_check(struct error *error)
{
	struct sigaction action;
	sigaction(SIGPROF, NULL, &action);
	if (action.sa_handler != engine.action.sa_handler)
		return error_set(error, EBUSY,
				 "another profiler has stopped jit.profile or "
				 "taken SIGPROF");
	return 0;
}

const struct engine engine_jit_profile = {jit_profile_start, jit_profile_stop,
					  jit_profile_check};

static void
jit_profile_after_fork(void)
{
	pthread_mutex_init(&engine.lock, NULL);
	/* The timer is not inherited, but the VM's hold on SIGPROF is. */
	if (engine.is_active)
		vm_call_defer(stop_in_vm);
	engine.is_active = false;
}

__attribute__((constructor)) static void
jit_profile_on_load(void)
{
	pthread_atfork(NULL, NULL, jit_profile_after_fork);
}
