/* Ties the recording of trace events to the session and the store. Any thread.
 */
#include "sources/jit/compiler.h"

#include <errno.h>
#include <string.h>

#include "analysis/archive/segments.h"
#include "base/json_text.h"
#include "session/profiler.h"
#include "session/session.h"
#include "session/store/collect.h"
#include "sources/jit/marks.h"
#include "sources/jit/rank.h"
#include "sources/jit/retry.h"

static _Atomic bool is_shared;

static bool
runs_for_group(void)
{
	return is_shared && jit_recorder_is_running();
}

int
compiler_start(bool is_for_group, struct error *error)
{
	/* The application takes over what its group has started. */
	if (!is_for_group && runs_for_group()) {
		is_shared = false;
		return 0;
	}
	lock_take(&session.first_lock);
	struct target target = session_target();
	int status = jit_recorder_start(&target, error);
	lock_release(&session.first_lock);
	if (status == 0)
		is_shared = is_for_group;
	return status;
}

int
compiler_borrow(struct error *error)
{
	lock_take(&session.first_lock);
	struct target target = session_target();
	int status = jit_recorder_borrow(&target, error);
	lock_release(&session.first_lock);
	return status;
}

/** Only what has been sampled is looked at, so the heap is never searched. */
static void
inspect_sampled_functions(struct findings *findings)
{
	struct store *store = &session.store;
	session_lock_store();
	store_collect(store);
	store->export_count++;
	for (uint32_t id = 1, count = store->definitions.count; id <= count;
	     id++) {
		store_pause(store);
		const struct store_definition *function =
			table_row(&store->definitions, id);
		if (!function->is_function)
			continue;
		struct function_origin origin;
		memcpy(&origin, store_body(store, function),
		       MIN(function->body_size, sizeof(origin)));
		store_unlock(store);
		marks_add_sites(&findings->recording.sites, findings->vm,
				&origin);
		store_lock(store);
	}
	store->export_count--;
	store_unlock(store);
}

static struct findings *
gather_findings(bool is_borrowed, struct error *error)
{
	struct findings *findings = jit_recorder_copy(is_borrowed, error);
	if (findings != NULL && findings->is_running)
		inspect_sampled_functions(findings);
	return findings;
}

int
compiler_stop(struct error *error)
{
	return jit_recorder_stop(jit_recorder_is_running()
					 ? gather_findings(false, error)
					 : NULL,
				 error);
}

void
compiler_detach(void)
{
	struct error ignored;
	struct findings *last = jit_recorder_is_running()
					? gather_findings(false, &ignored)
					: NULL;
	if (last != NULL)
		last->settings.is_on = jit_recorder_saw_on();
	jit_recorder_stop(last, &ignored);
	jit_recorder_recall();
}

struct jit_report *
compiler_report(const struct profile *profile, bool is_borrowed,
		struct error *error)
{
	struct findings *findings = gather_findings(is_borrowed, error);
	if (findings == NULL)
		return NULL;
	struct jit_report *report = jit_rank(findings, profile);
	memory_free(findings);
	if (report == NULL)
		error_out_of_memory(error);
	return report;
}

void
compiler_annotate(struct profile *profile)
{
	const struct report *report = &profile->report;
	struct error ignored;
	if (report->origin == ORIGIN_FILE ||
	    report_measure(report)->is_memory ||
	    !jit_recorder_ran_after(report->started_ns))
		return;
	profile->jit = compiler_report(profile, false, &ignored);
	profile->failed |= profile->jit == NULL;
}

int
compiler_retry(const char *file, uint32_t line, struct error *error)
{
	struct target target = session_target();
	if (!jit_recorder_is_running() || target.state == NULL)
		return error_set(error, ESRCH,
				 "jit is not running, so nothing would record "
				 "the reason; ask /profile/jit/start first");
	return jit_retry(&target, file, line, error);
}

/** The running history, or else the latest profile of time; 0 for none. */
static uint32_t
latest_samples(void)
{
	uint32_t id = 0;
	session_lock_store();
	for (const struct window *window = session.store.windows;
	     window != NULL; window = window->next) {
		if ((window->sources & SOURCE_BIT(SOURCE_CPU)) == 0 ||
		    window->is_private || kind_of(window)->add != NULL)
			continue;
		id = window->report.id;
		if (window->keep_ns != 0 && window->report.running)
			break;
	}
	store_unlock(&session.store);
	return id;
}

json_t *
compiler_ranked_report(struct error *error)
{
	/* The sites are this process's, so older samples would say nothing. */
	struct query query = {.id = jit_recorder_ran_after(0) ? latest_samples()
							      : 0,
			      .is_memory_only = true};
	struct profile profile;
	profile_create(&profile);
	int status = query.id != 0 ? profiler_read(&query, &profile, error) : 0;
	/* It may have made room for another meanwhile. */
	if (status != 0 && profile.report.id == 0)
		status = 0;
	if (status == 0)
		profile.jit = compiler_report(&profile, false, error);
	char caveat[WARNING_SIZE_MAX];
	if (profile.jit != NULL && profiler_caveat(caveat))
		report_warn(profile.jit, "%s", caveat);
	json_t *json =
		profile.jit != NULL ? jit_report_to_json(profile.jit) : NULL;
	if (json == NULL && profile.jit != NULL)
		error_out_of_memory(error);
	profile_destroy(&profile);
	return json;
}

static int
start(struct start_options *options, struct report *report, struct error *error)
{
	(void)report;
	return compiler_start(options->is_adopted, error);
}

static int
stop(const struct query *query, struct report *report, struct error *error)
{
	(void)query, (void)report;
	return compiler_stop(error);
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

const struct kind kind_jit = {
	.name = "jit",
	.options = OPTIONS(NULL),
	.needs_first_vm = true,
	.start = start,
	.stop = stop,
	.report = compiler_ranked_report,
	.runs_for_group = runs_for_group,
	.annotate = compiler_annotate,
	.hand_over = hand_over_jit,
};
