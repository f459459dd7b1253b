/* Takes the evidence for a diagnosis from what has been kept. Any thread. */
#include "sources/diagnosis/diagnose.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "analysis/diagnosis/diagnosis.h"
#include "base/clock.h"
#include "base/memory.h"
#include "session/profiler.h"
#include "sources/history/past.h"
#include "sources/jit/compiler.h"

enum { WATCH_SECONDS_DEFAULT = 10, WATCH_SECONDS_MAX = 600 };

static bool
has_option(struct options options, const char *name)
{
	return json_object_get(options.values, name) != NULL;
}

int
diagnosis_options_parse(struct options options,
			struct diagnosis_options *parsed, struct error *error)
{
	bool has_id = has_option(options, "id"),
	     is_past = has_option(options, "from") || has_option(options, "to"),
	     is_watch = has_option(options, "seconds") ||
			has_option(options, "snapshot");
	if (has_id + is_past + is_watch > 1)
		return error_set(
			error, EINVAL,
			"give only one of these: 'seconds' and 'snapshot' "
			"to watch, 'id' for a kept profile, or 'from' and "
			"'to' for the history");
	double seconds = has_id || is_past ? 0 : WATCH_SECONDS_DEFAULT;
	*parsed = (struct diagnosis_options){0};
	if (option_duration(options, "seconds", NS_PER_SECOND, 0.001,
			    WATCH_SECONDS_MAX, &seconds, error) != 0 ||
	    option_switch(options, "snapshot", &parsed->takes_snapshots,
			  error) != 0)
		return -1;
	parsed->duration_ns = __builtin_llround(seconds * NS_PER_SECOND);
	return query_parse(options, is_past ? KIND_HISTORY : KIND_MANUAL,
			   &parsed->query, error);
}

/** Of this process, or else of the latest one: no other is growing still. */
static int
add_memory_points(struct evidence *evidence, const struct query *query, int pid,
		  struct error *error)
{
	json_t *points = memory_history(query, error);
	if (points == NULL)
		return -1;
	struct memory_figures figures;
	int chosen = 0;
	for (size_t i = 0; chosen != pid && i < json_array_size(points); i++) {
		memory_figures_from_json(json_array_get(points, i), &figures);
		chosen = figures.pid;
	}
	for (size_t i = 0; i < json_array_size(points); i++) {
		memory_figures_from_json(json_array_get(points, i), &figures);
		if (figures.pid == chosen)
			evidence_add_point(evidence, &figures, false);
	}
	json_decref(points);
	return 0;
}

static int
read_kept(struct evidence *evidence, const struct query *query,
	  struct error *error)
{
	struct profile *profile = &evidence->parts[PART_TIME];
	const struct report *report = &profile->report;
	char *view = evidence->views[PART_TIME];
	if (profiler_read(query, profile, error) != 0)
		return -1;
	if (report->measure != MEASURE_TIME || report_is_foreign(report)) {
		profile_destroy(profile);
		return 0;
	}
	compiler_annotate(profile);
	if (report->origin != ORIGIN_HISTORY) {
		snprintf(view, sizeof(evidence->views[0]), "id=%u", report->id);
		return 0;
	}
	snprintf(view, sizeof(evidence->views[0]),
		 "id=history&range=%" PRId64 "-%" PRId64,
		 report->started_ns / NS_PER_MS,
		 (report->started_ns + report->duration_ns) / NS_PER_MS);
	return add_memory_points(evidence, query, report->pid, error);
}

json_t *
diagnose_kept(const struct query *query, struct error *error)
{
	struct evidence *evidence = memory_new(1, sizeof(*evidence));
	if (evidence == NULL) {
		error_out_of_memory(error);
		return NULL;
	}
	evidence_create(evidence);
	json_t *examination = NULL;
	if (read_kept(evidence, query, error) == 0 &&
	    (examination = diagnosis_examine(evidence)) == NULL)
		error_out_of_memory(error);
	evidence_destroy(evidence);
	memory_free(evidence);
	return examination;
}
