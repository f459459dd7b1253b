/* The jit.profile engine. Its callback runs in a hook on the VM's thread. */
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <sys/time.h>

#include "base/clock.h"
#include "base/util.h"
#include "session/sampler/api_frames.h"
#include "session/sampler/sampler.h"
#include "session/sampler/vm_call.h"

typedef void
profile_callback(void *data, lua_State *L, int samples, int state);

static void (*profile_start)(lua_State *L, const char *mode,
			     profile_callback *callback, void *data);
static void (*profile_stop)(lua_State *L);

struct start_call {
	struct sampler *sampler;
	int64_t interval_ns;
	struct error *error;
};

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
	profile_stop(L);
}

static struct deferred_call stopping = {.run = stop_in_vm};

static void
on_tick(void *sampler, lua_State *L, int samples, int state)
{
	/* The VM counts for the whole process, and in kernel ticks at best. */
	(void)samples;
	struct cpu_capture *cpu = &((struct sampler *)sampler)->cpu;
	int64_t weight =
		gate_enter(&cpu->gate) ? cpu_account_charge(&cpu->account) : 0;
	if (weight > 0) {
		struct sample_facts facts = {.state = state_from_letter(state)};
		if (cpu->wants_frames)
			record_frames(L, cpu->recorder, &facts);
		recorder_send(cpu->recorder, facts, clock_ns(CLOCK_MONOTONIC),
			      weight);
		recorder_clear(cpu->recorder);
	}
	gate_leave(&cpu->gate);
}

static int
timer_ms(int64_t interval_ns)
{
	return (int)MAX(interval_ns / NS_PER_MS, 1);
}

static void
start_in_vm(lua_State *L, void *argument)
{
	(void)L;
	const struct start_call *call = argument;
	struct sampler *sampler = call->sampler;
	/* The VM puts back the handler that it found, so that must be ours. */
	if (sigprof_claim(call->error) != 0)
		return;
	char mode[32];
	snprintf(mode, sizeof(mode), "fi%d", timer_ms(call->interval_ns));
	profile_start(sampler->target.state, mode, on_tick, sampler);
	sigaction(SIGPROF, NULL, &sampler->host_action);
	call->error->code = 0;
}

static void
set_sampling(struct sampler *sampler, const struct sampling *sampling)
{
	struct cpu_capture *cpu = &sampler->cpu;
	cpu->wants_frames = sampling->mode != MODE_COUNTERS;
	cpu_account_open(&cpu->account, sampler->target.cpu_clock,
			 sampling->interval);
	error_set(&sampler->shortfall,
		  sampling->interval < kernel_tick_ns() ? ENOTSUP : 0,
		  "jit.profile uses an interval timer");
}

/** The VM only sets the process's timer, so an idle one need not be asked. */
static int
jit_profile_change(struct sampler *sampler, const struct sampling *sampling,
		   struct error *error)
{
	int64_t ms = timer_ms(sampling->interval);
	struct timeval period = {ms / 1000, ms % 1000 * 1000};
	if (setitimer(ITIMER_PROF, &(struct itimerval){period, period}, NULL) !=
	    0)
		return error_from_errno(error,
					"cannot set the timer of jit.profile");
	sigprof_settle(&sampler->cpu);
	set_sampling(sampler, sampling);
	return 0;
}

static int
jit_profile_start(struct sampler *sampler, const struct sampling *sampling,
		  struct error *error)
{
	*(void **)&profile_start = dlsym(RTLD_DEFAULT, "luaJIT_profile_start");
	*(void **)&profile_stop = dlsym(RTLD_DEFAULT, "luaJIT_profile_stop");
	if (profile_start == NULL || profile_stop == NULL)
		return error_set(error, ENOTSUP,
				 "this host has no jit.profile");
	struct start_call call = {sampler, sampling->interval, error};
	error_out_of_memory(error);
	if (vm_call_in_lua(&sampler->target, start_in_vm, &call, error) != 0 ||
	    error->code != 0)
		return -1;
	set_sampling(sampler, sampling);
	struct cpu_capture *cpu = &sampler->cpu;
	/* The SIGPROF handler shares the gate, and must find no thread. */
	cpu->thread = 0;
	cpu->recorder = sampler->recorders[SOURCE_CPU];
	sampler->gates[SOURCE_CPU] = &cpu->gate;
	cpu->gate.is_open = true;
	return 0;
}

static void
jit_profile_detach(struct sampler *sampler)
{
	vm_call_eventually(&sampler->target, &stopping);
}

static int
jit_profile_check(struct sampler *sampler, struct error *error)
{
	struct sigaction action;
	sigaction(SIGPROF, NULL, &action);
	if (action.sa_handler != sampler->host_action.sa_handler)
		return error_set(error, EBUSY,
				 "another profiler has stopped jit.profile or "
				 "taken SIGPROF");
	return 0;
}

/** The timer is not inherited, but the VM's hold on SIGPROF is. */
static void
jit_profile_after_fork(struct sampler *sampler)
{
	(void)sampler;
	vm_call_defer(&stopping);
}

const struct engine engine_jit_profile = {
	{jit_profile_start, NULL, jit_profile_check, jit_profile_after_fork,
	 jit_profile_detach, jit_profile_change},
	.caveat = "jit.profile discards compiled code, sees no C frames and no "
		  "resumers of coroutines, and looks at the stack later than "
		  "its tick",
	.timer = TIMER_TICK};
