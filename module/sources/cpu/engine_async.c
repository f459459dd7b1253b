/* Our own engine: a signal handler reads the VM's memory. Any thread. */
#include <errno.h>

#include "reading/probe/probe.h"
#include "reading/signal/chain.h"
#include "session/sampler/sampler.h"

static int
async_start(struct sampler *sampler, const struct sampling *sampling,
	    struct error *error)
{
	if (vm_probed_layout(error) == NULL || sigprof_claim(error) != 0)
		return -1;
	signal_chain_refresh();
	struct cpu_capture *cpu = &sampler->cpu;
	cpu->thread = sampler->target.thread;
	cpu->walker = sampler->walkers[SOURCE_CPU];
	cpu->recorder = sampler->recorders[SOURCE_CPU];
	cpu->wants_frames = sampling->mode != MODE_COUNTERS;
	cpu->interval_ns = sampling->interval;
	if (cpu_timers_start(&sampler->timers, cpu, &sampler->target,
			     &sampler->shortfall, error) != 0)
		return -1;
	sampler->gates[SOURCE_CPU] = &cpu->gate;
	sigprof_open(cpu);
	return 0;
}

static void
async_stop(struct sampler *sampler)
{
	cpu_timers_stop(&sampler->timers);
	sigprof_settle(&sampler->cpu);
}

static int
async_check(struct sampler *sampler, struct error *error)
{
	cpu_timers_check(&sampler->timers);
	if (!sigprof_is_ours())
		return error_set(error, EBUSY,
				 "another profiler, such as jit.p or "
				 "misc.sysprof, has taken SIGPROF");
	signal_chain_refresh();
	return 0;
}

const struct engine engine_async = {
	.source = {async_start, async_stop, .check = async_check}};
