/* The subject, where that is the process into which we are loaded. */
#include <errno.h>
#include <unistd.h>

#include "base/os/file.h"
#include "reading/probe/probe.h"
#include "session/interfaces/subject.h"
#include "session/profiler.h"
#include "session/sampler/sources.h"
#include "session/symbols/object_files.h"
#include "session/vms.h"
#include "sources/memory/memory.h"

static int
check(enum ability ability, const struct target *target, struct error *error)
{
	return ability == ABILITY_ATTACH_VM || target->state != NULL
		       ? 0
		       : error_set(error, ENODEV, "the VM has been closed");
}

static const char *
hides_nothing(enum finding_kind kind)
{
	(void)kind;
	return NULL;
}

static int64_t
sampled_cpu_ns(clockid_t target_clock)
{
	return clock_ns(target_clock) + vms_further_cpu_ns();
}

static int64_t
cpu_ns(void)
{
	return clock_ns(CLOCK_PROCESS_CPUTIME_ID);
}

static int
visit_vms(const struct target *target, vm_visitor *visit, void *argument)
{
	return visit(&target->vm, NULL, 0, argument);
}

/**
 * Sets the report's engine, and warns of its limits. ENGINE_COUNT asks for the
 * best that can run beside the windows that are open.
 */
static int
choose_engine(const struct sampler *sampler, enum profile_engine asked,
	      struct report *report, struct error *error)
{
	enum profile_engine running = sources_engine(sampler);
	if (running != ENGINE_COUNT &&
	    (engines[running]->finish != NULL ||
	     (asked != ENGINE_COUNT && asked != running)))
		return error_set(error, EBUSY,
				 "engine '%s' is running, and cannot be shared "
				 "with this profile",
				 engine_names[running]);
	report->engine = asked != ENGINE_COUNT ? asked : running;
	if (asked == ENGINE_COUNT && vm_probed_layout(error) == NULL) {
		report->engine = ENGINE_JIT_PROFILE;
		report_warn(report, "fell back to engine jit.profile: %s",
			    error->message);
	} else if (report->engine == ENGINE_COUNT) {
		report->engine = ENGINE_ASYNC;
	}
	if (vms.further_count > 0 && report->engine != ENGINE_ASYNC)
		return error_set(error, EINVAL,
				 "several VMs are attached, which needs engine "
				 "'async', not '%s'",
				 engine_names[report->engine]);
	if (engines[report->engine]->caveat != NULL)
		report_warn(report, "%s", engines[report->engine]->caveat);
	if (report->clock != PROFILE_CLOCK_CPU &&
	    report->engine != ENGINE_ASYNC)
		return error_set(error, EINVAL,
				 "option 'clock' is '%s', which needs engine "
				 "'async', not '%s'",
				 profile_clocks[report->clock].name,
				 engine_names[report->engine]);
	return 0;
}

static const struct subject this_process = {
	.pid = getpid,
	.check = check,
	.hides = hides_nothing,
	.list_threads = thread_list_read,
	.thread_cpu_ns = thread_cpu_ns,
	.sampled_cpu_ns = sampled_cpu_ns,
	.cpu_ns = cpu_ns,
	.open_binary = binary_open_own,
	.stat_file = stat,
	.read_file = file_read,
	.choose_engine = choose_engine,
	.source = sources_find,
	/* Only a fine interval sees quick requests. */
	.cheap_interval_ms = 1,
	.visit_vms = visit_vms,
	.measure_memory = memory_measure_own,
	.write_stacks = profiler_stack,
};

const struct subject *subject = &this_process;
