/* Makes the profiles that an exiting member leaves. Any thread. */
#include "sources/departure.h"

#include <string.h>

#include "analysis/archive/segments.h"
#include "analysis/profile/jit_report.h"
#include "base/json_text.h"
#include "session/profiler.h"
#include "sources/history/recording.h"
#include "sources/jit/compiler.h"
#include "sources/jit/recorder.h"

bool
profiler_hand_over(const struct query *query, struct profile *profile)
{
	const struct report *report = &profile->report;
	struct error ignored;
	/* The host's own engine gives its samples only once it has stopped. */
	return profiler_read(query, profile, &ignored) == 0 &&
	       report->origin != ORIGIN_FILE &&
	       !(report->running && report->engine == ENGINE_SYSPROF);
}

static bool
has_shared_id(const struct report *report)
{
	return report->origin == ORIGIN_HTTP;
}

/** The blocks end with the process. */
static bool
hand_over_heap(const struct query *query, struct profile *profile)
{
	if (!profiler_hand_over(query, profile))
		return false;
	for (uint32_t i = 0; i < profile->sample_count; i++)
		profile->memory[i].live_objects =
			profile->memory[i].live_bytes = 0;
	profile_set_measure(profile, profile->report.measure);
	return true;
}

/** The departed hold no memory, and have no part in what is to come. */
static bool
heap_needs_living(const struct query *query)
{
	return query->view > MEASURE_LIVE || query->difference_ns != 0;
}

/** No samples, but the report as a note. */
static bool
hand_over_jit(const struct query *query, struct profile *profile)
{
	(void)query;
	struct error ignored;
	json_t *jit = compiler_ranked_report(&ignored);
	/* A VM that is being closed has turned its compiler off. */
	jit = json_with(json_with(jit, "running", json_false()), "enabled",
			json_true());
	json_t *warnings = json_object_get(jit, "warnings");
	for (size_t i = json_array_size(warnings); i-- > 0;) {
		const char *text =
			json_string_value(json_array_get(warnings, i));
		if (strcmp(text, JIT_WARNING_OFF) == 0 ||
		    strcmp(text, JIT_WARNING_WAITING) == 0)
			json_array_remove(warnings, i);
	}
	profile->report.started_ns = clock_ns(CLOCK_REALTIME);
	profile->report.interval_ns = INTERVAL_MS_DEFAULT * NS_PER_MS;
	profile->notes = json_with(json_object(), NOTE_JIT, jit);
	return profile->notes != NULL;
}

const struct departure_rules departures[DEPARTURE_KIND_COUNT] = {
	[KIND_MANUAL] = {"profiles", LEAVES_EACH,
			 .has_shared_id = has_shared_id},
	[KIND_SCRAPE] = {.departure = LEAVES_NONE},
	[KIND_HISTORY] = {"history", .hand_over = recording_hand_over_history,
			  .keep_ns = profiler_history_keep_ns},
	[KIND_HEAP] = {"heap", .hand_over = hand_over_heap,
		       .needs_living = heap_needs_living},
	[KIND_REQUESTS] = {"requests",
			   .hand_over = recording_hand_over_requests},
	[KIND_PARKED] = {.departure = LEAVES_NONE},
	[KIND_JIT_REPORT] = {"jit", .has_own_report = true,
			     .hand_over = hand_over_jit},
};
