/* Weighs what is asked for against the VM and what runs. Any thread. */
#include "session/engine_choice.h"

#include <errno.h>

#include "reading/probe/probe.h"
#include "session/sampler/sources.h"
#include "session/vms.h"

int
engine_choose(const struct sampler *sampler, enum profile_engine asked,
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
