/* Ties the recording of trace events to the session and the store. Any thread.
 */
#include "session/compiler.h"

#include <errno.h>
#include <string.h>

#include "session/session.h"
#include "session/store/collect.h"
#include "sources/jit/marks.h"
#include "sources/jit/rank.h"
#include "sources/jit/retry.h"

static _Atomic bool is_shared;

int
compiler_start(bool is_for_group, struct error *error)
{
	/* The application takes over what its group has started. */
	if (!is_for_group && compiler_runs_for_group()) {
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

bool
compiler_runs_for_group(void)
{
	return is_shared && jit_recorder_is_running();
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

static struct jit_report *
rank_findings(const struct profile *profile, bool is_borrowed,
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

struct jit_report *
compiler_report(const struct profile *profile, struct error *error)
{
	return rank_findings(profile, false, error);
}

struct jit_report *
compiler_borrowed_report(const struct profile *profile, struct error *error)
{
	return rank_findings(profile, true, error);
}

void
compiler_annotate(struct profile *profile)
{
	const struct report *report = &profile->report;
	struct error ignored;
	if (report->origin == ORIGIN_FILE || report->measure != MEASURE_TIME ||
	    !jit_recorder_ran_after(report->started_ns))
		return;
	profile->jit = compiler_report(profile, &ignored);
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
