/* A diagnosis of a file or of another process, for the command. */
#include "analysis/diagnosis/diagnosis.h"
#include "base/clock.h"
#include "base/json_text.h"
#include "base/os/thread.h"
#include "command/bindings.h"
#include "sources/diagnosis/watch.h"

#define POLL_NS (20 * NS_PER_MS)

static json_t *
examine(const struct diagnosis_options *options, struct error *error)
{
	if (options->duration_ns == 0)
		return diagnose_kept(&options->query, error);
	struct watch *watch = watch_begin(options, 0, error);
	if (watch == NULL)
		return NULL;
	while (!watch_is_over(watch)) {
		if (interrupt_has_come())
			watch_hurry(watch);
		thread_sleep(POLL_NS);
	}
	json_t *examination = watch_result(watch, error);
	watch_release(watch);
	return examination;
}

/** Returns the JSON that the route would. */
static int
run_diagnose(struct call *call)
{
	struct diagnosis_options options;
	if (diagnosis_options_parse(call->options, &options, &call->error) != 0)
		return -1;
	json_t *examination = examine(&options, &call->error);
	if (examination == NULL)
		return -1;
	return call_return_json_text(call, diagnosis_conclude(json_with_item(
						   json_array(), examination)));
}

const struct binding diagnosis_bindings[] = {
	{"diagnose", .run = run_diagnose},
	{0},
};
