/* The async engine: the SIGPROF handler, and what starts and stops it. */
#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "capture/sample_labels.h"
#include "os/pages.h"
#include "os/thread.h"
#include "probe/probe.h"
#include "sampler/cpu_clock.h"
#include "sampler/engine.h"
#include "signal/chain.h"

/** After a long walk, the application runs this many times as long. */
enum { REST_FACTOR = 4 };

static struct {
	/** The handler owns the rest while this is set, or while it is busy. */
	_Atomic bool is_active;
	_Atomic int busy;
	struct sampling sampling;
	struct cpu_clock clock;
	struct walker *walker;
	int64_t rest_until_ns, postponed_ns;
} engine;

static void
take_sample(const siginfo_t *info, const ucontext_t *context)
{
	int64_t weight = WEIGHT_ONCE, now = clock_ns(CLOCK_MONOTONIC);
	struct registers registers;
	registers_from_context(&registers, &context->uc_mcontext);
	if (cpu_clock_is_tick(info)) {
		struct tick tick = {registers_pc(&registers), now};
		weight = cpu_clock_tick(&engine.clock, info, tick);
		engine.postponed_ns += weight;
		if (weight == 0 || now < engine.rest_until_ns)
			return;
		weight = engine.postponed_ns;
		engine.postponed_ns = 0;
	}
	struct walker *walker = engine.walker;
	struct recorder *recorder = engine.sampling.recorder;
	walker_run(walker, signal_chain_peek_mode(context), registers);
	if (engine.sampling.wants_frames)
		recorder_add_stack(recorder, &walker->vm, &walker->stack, 0);
	sample_labels_read(&recorder->labels, walker);
	recorder_send(recorder, walker->stack.facts, now, weight);
	recorder_clear(recorder);
	/* Ticks must not come faster than they are handled. */
	if (walker->stack.facts.is_truncated ||
	    walker->vm.mode == PEEK_BY_SYSCALL ||
	    walker->stack.count > STACK_DEPTH_MAX / 4)
		engine.rest_until_ns = now + (clock_ns(CLOCK_MONOTONIC) - now) *
						     (1 + REST_FACTOR);
}

static void
on_sigprof(int signo, siginfo_t *info, void *context)
{
	(void)signo;
	int saved_errno = errno;
	engine.busy++;
	if (engine.is_active && target_is_this_thread(engine.sampling.target))
		take_sample(info, context);
	engine.busy--;
	errno = saved_errno;
}

int
sigprof_claim(struct error *error)
{
	struct sigaction action;
	sigaction(SIGPROF, NULL, &action);
	if (action.sa_sigaction != on_sigprof && action.sa_handler != SIG_DFL &&
	    action.sa_handler != SIG_IGN)
		return error_set(
			error, EBUSY,
			"another profiler, such as jit.p, misc.sysprof or a "
			"second copy of ljprof, is using SIGPROF; stop it "
			"first");
	/* Never restored: a tick that is still pending would kill the host. */
	action = (struct sigaction){.sa_sigaction = on_sigprof,
				    .sa_flags = SA_SIGINFO | SA_RESTART |
						SA_ONSTACK};
	/* A host's handler must not run inside ours, nor jump out of it. */
	sigfillset(&action.sa_mask);
	sigdelset(&action.sa_mask, SIGSEGV);
	sigdelset(&action.sa_mask, SIGBUS);
	sigaction(SIGPROF, &action, NULL);
	return 0;
}

static int
async_start(const struct sampling *sampling, struct error *shortfall,
	    struct error *error)
{
	if (vm_probed_layout(error) == NULL || sigprof_claim(error) != 0)
		return -1;
	if (engine.walker == NULL)
		engine.walker = pages_map(sizeof(*engine.walker));
	if (engine.walker == NULL)
		return error_out_of_memory(error);
	signal_chain_refresh();
	engine.walker->vm = sampling->target->vm;
	engine.sampling = *sampling;
	engine.postponed_ns = 0;
	cpu_clock_init(&engine.clock, sampling->target, sampling->interval_ns);
	if (cpu_clock_arm(&engine.clock, sampling->target, error) != 0)
		return -1;
	engine.is_active = true;
	if (engine.clock.task_clock_errno != 0)
		error_set(shortfall, engine.clock.task_clock_errno,
			  "perf_event_open failed (%s)",
			  strerror(engine.clock.task_clock_errno));
	return 0;
}

static void
async_stop(void)
{
	engine.is_active = false;
	/* Bounded, since a debugger may hold the thread inside the handler. */
	for (int i = 0; engine.busy > 0 && i < 20000; i++)
		thread_sleep(NS_PER_MS / 20);
	cpu_clock_disarm(&engine.clock);
}

static int
async_check(struct error *error)
{
	struct sigaction action;
	sigaction(SIGPROF, NULL, &action);
	if (action.sa_sigaction != on_sigprof)
		return error_set(error, EBUSY,
				 "another profiler, such as jit.p or "
				 "misc.sysprof, has taken SIGPROF");
	signal_chain_refresh();
	return 0;
}

const struct engine engine_async = {async_start, async_stop, async_check};

static void
async_after_fork(void)
{
	engine.is_active = false;
	engine.busy = 0;
}

__attribute__((constructor)) static void
async_on_load(void)
{
	pthread_atfork(NULL, NULL, async_after_fork);
}
