/* Joins the store's samples with the history's directory. Any thread. */
#include "sources/history/past.h"

#include <errno.h>

#include "analysis/profile/merge.h"
#include "base/json_text.h"
#include "base/memory.h"
#include "base/os/io_thread.h"
#include "session/profiler.h"
#include "session/session.h"
#include "session/store/collect.h"
#include "session/store/export.h"
#include "sources/history/memory_series.h"
#include "sources/history/recording.h"
#include "sources/requests/rows/request_list.h"
#include "sources/requests/rows/slow_requests.h"

/** A query of a directory and its answer, which a stalled thread keeps. */
struct gathering {
	struct io_thread io;
	struct selection selection;
	/** Which notes are wanted, for `list`; or NULL, for the span alone. */
	const char *note;
	json_t *list;
	struct time_span span;
	struct profile profile;
	struct report losses;
	int status;
	struct error error;
};

static void
gather_samples(void *argument)
{
	struct gathering *gathering = argument;
	gathering->status = archive_read(
		&gathering->selection, &gathering->profile, &gathering->error);
}

static void
gather_notes(void *argument)
{
	struct gathering *gathering = argument;
	const struct selection *selection = &gathering->selection;
	struct segments segments;
	gathering->status =
		archive_select(selection, &segments, &gathering->error);
	if (gathering->status >= 0)
		gathering->span = archive_span(&segments);
	if (gathering->status >= 0 && gathering->note != NULL)
		gathering->list = archive_noted(&segments, &selection->reading,
						gathering->note);
	segments_destroy(&segments);
}

static void
gathering_destroy(void *argument)
{
	struct gathering *gathering = argument;
	profile_destroy(&gathering->profile);
	json_decref(gathering->list);
	json_decref((json_t *)gathering->selection.other_members);
}

/**
 * Gathers samples that fit `settings`, or with NULL notes. Release the result,
 * which is NULL on failure. A server gives up on a disk that has stalled, with
 * ETIMEDOUT; the command has no run of its own, and waits.
 */
static struct gathering *
gather(const struct selection *selection, const struct report *settings,
       const char *note, struct error *error)
{
	bool is_patient = selection->own.run == 0;
	struct gathering *gathering =
		is_patient || io_check_path(selection->directory, error) == 0
			? io_thread_new(sizeof(*gathering),
					selection->directory, gathering_destroy,
					error)
			: NULL;
	if (gathering == NULL)
		return NULL;
	gathering->io.is_bounded =
		work_memory.is_bounded != NULL && work_memory.is_bounded();
	gathering->note = note;
	profile_create(&gathering->profile);
	if (settings != NULL)
		gathering->profile.report =
			(struct report){.origin = settings->origin,
					.clock = settings->clock,
					.interval_ns = settings->interval_ns};
	struct selection *copy = &gathering->selection;
	*copy = *selection;
	copy->directory = gathering->io.path;
	copy->reading.losses = &gathering->losses;
	copy->other_members = json_deep_copy(selection->other_members);
	if (selection->other_members != NULL && copy->other_members == NULL)
		gathering->status = error_out_of_memory(&gathering->error);
	else
		io_thread_post(&gathering->io, settings != NULL ? gather_samples
								: gather_notes);
	if (io_thread_wait(&gathering->io,
			   is_patient ? INT64_MAX : IO_PATIENCE_NS,
			   error) == 0) {
		if (gathering->status >= 0)
			return gathering;
		*error = gathering->error;
	}
	io_thread_release(&gathering->io);
	return NULL;
}

static void
gathering_finish(struct gathering *gathering, struct report *warnings)
{
	for (int i = 0; warnings != NULL && i < gathering->losses.warning_count;
	     i++)
		report_warn(warnings, "%s", gathering->losses.warnings[i]);
	io_thread_release(&gathering->io);
}

int
past_add_archived(struct selection *selection, const struct query *query,
		  struct profile *profile, struct error *error)
{
	struct report *report = &profile->report;
	selection->reading.keeps_times =
		!selection->is_of_requests && format_holds_times(query->format);
	struct gathering *gathering = gather(selection, report, NULL, error);
	if (gathering == NULL)
		return -1;
	const struct report *earlier = &gathering->profile.report;
	int status = 0;
	if (earlier->started_ns != 0) {
		int64_t end_ns =
			MAX(report->started_ns + report->duration_ns,
			    earlier->started_ns + earlier->duration_ns);
		if (report->interval_ns != 0 && !selection->is_of_requests)
			profile_rebase(profile, earlier->started_ns, 1);
		status = profile_merge(profile, &gathering->profile,
				       (struct label_text){0}, error);
		report->duration_ns = end_ns - report->started_ns;
	}
	gathering_finish(gathering, report);
	return status;
}

int
past_find_span(const struct selection *selection, struct time_span *span,
	       struct error *error)
{
	struct selection all = {selection->directory, .to_ns = INT64_MAX,
				.own = selection->own, .own_end_ns = INT64_MAX};
	struct gathering *gathering = gather(&all, NULL, NULL, error);
	if (gathering == NULL)
		return -1;
	*span = gathering->span;
	gathering_finish(gathering, NULL);
	return span->from_ns <= span->to_ns
		       ? 0
		       : error_set(error, ENOENT,
				   "%s has no segments of a history",
				   selection->directory);
}

int
past_refuse_span(const struct selection *selection, struct error *error)
{
	struct time_span span;
	if (past_find_span(selection, &span, error) != 0)
		return -1;
	char from[TIME_TEXT_MAX], to[TIME_TEXT_MAX];
	return error_set(error, ENOENT,
			 "the history has nothing of that window; its "
			 "directory goes from %s to %s",
			 report_time_text(span.from_ns, from),
			 report_time_text(span.to_ns, to));
}

/** Where the store had nothing, the disk's settings are the profile's. */
static void
forget_settings(struct report *report)
{
	report->interval_ns = report->started_ns = report->duration_ns = 0;
}

static void
restore_identity(struct report *report, const struct report *own)
{
	report->id = own->id;
	report->pid = own->pid;
	report->origin = own->origin;
	report->running = own->running;
}

/** False unless the disk has stalled, which leaves what the memory has. */
static bool
warn_of_stall(struct report *report, const struct error *error)
{
	if (error->code == ETIMEDOUT && report != NULL)
		report_warn(report,
			    "the history's directory does not answer, so what "
			    "is only there is left out");
	return error->code == ETIMEDOUT;
}

/** The one before `later` that it has gone on from, with a reader; or NULL. */
static struct window *
continued_before(const struct window *later)
{
	struct window *found = NULL;
	store_lock(&session.store);
	for (struct window *at = session.store.windows; at != later;
	     at = at->next)
		found = at->is_continued ? at : found;
	if (found != NULL)
		found->reader_count++;
	store_unlock(&session.store);
	return found;
}

/** Takes the status of the latest history's export, and gives that of all. */
static int
add_continued(struct window *history, struct history_span span, int status,
	      struct profile *profile, struct error *error)
{
	struct report own = profile->report;
	for (struct window *at = continued_before(history), *next; at != NULL;
	     next = continued_before(at), session_release(at), at = next) {
		struct profile part;
		struct error cause;
		profile_create(&part);
		if (store_export_span(&session.store, at, span, &part,
				      &cause) != 0) {
			profile->failed |= cause.code != ENOENT;
		} else {
			if (status != 0)
				forget_settings(&profile->report);
			status = 0;
			if (profile_merge(profile, &part,
					  (struct label_text){0}, &cause) != 0)
				report_warn(&profile->report,
					    "earlier samples are left out: %s",
					    cause.message);
			restore_identity(&profile->report, &own);
		}
		profile_destroy(&part);
	}
	return profile->failed ? error_out_of_memory(error) : status;
}

int
past_export_span(struct window *history, const struct query *query,
		 struct profile *profile, struct error *error)
{
	struct report own = profile->report, *report = &profile->report;
	struct disk_query disk;
	struct history_span span = {query->from_ns, .to_ns = query->to_ns};
	int status = store_export_span(&session.store, history, span, profile,
				       error);
	if (status == 0 || error->code == ENOENT)
		status = add_continued(history, span, status, profile, error);
	if ((status != 0 && error->code != ENOENT) ||
	    !recording_select(query, KIND_HISTORY, &disk))
		return status;
	/* An opened directory has a window that keeps nothing. */
	bool has_own = status == 0 && history->keep_ns != 0;
	disk.selection.own_end_ns = INT64_MAX;
	if (has_own)
		disk_query_end_at(&disk, report, report->started_ns);
	else
		forget_settings(report);
	int warning_count = report->warning_count;
	if (past_add_archived(&disk.selection, query, profile, error) != 0)
		return has_own && warn_of_stall(report, error) ? 0 : -1;
	restore_identity(report, &own);
	if (report->interval_ns != 0)
		return 0;
	return report->warning_count > warning_count
		       ? error_set(error, ENOENT, "%s",
				   report->warnings[warning_count])
		       : past_refuse_span(&disk.selection, error);
}

int
past_export_requests(struct window *window, const struct query *query,
		     struct profile *profile, struct error *error)
{
	struct report own = profile->report;
	struct disk_query disk;
	int status = store_export_requests(&session.store, window,
					   query->request, profile, error);
	if ((status == 0 && query->request != 0) ||
	    (status != 0 && error->code != ENOENT) ||
	    !recording_select(query, KIND_REQUESTS, &disk))
		return status;
	struct error refusal = *error;
	if (status != 0 || request_log(window)->keep == 0)
		forget_settings(&profile->report);
	if (past_add_archived(&disk.selection, query, profile, error) != 0)
		return profile->report.interval_ns != 0 &&
				       warn_of_stall(&profile->report, error)
			       ? 0
			       : -1;
	restore_identity(&profile->report, &own);
	if (profile->report.interval_ns != 0)
		return 0;
	*error = refusal;
	return status != 0
		       ? -1
		       : error_set(error, ENOENT, "no slow request is kept");
}

json_t *
past_add_notes(json_t *list, const struct selection *selection,
	       const char *note, struct report *warnings, struct error *error)
{
	struct gathering *gathering = gather(selection, NULL, note, error);
	if (gathering != NULL) {
		json_t *noted = gathering->list;
		bool failed = json_array_extend(list, noted) != 0;
		for (size_t i = 0;
		     selection->is_of_requests && i < json_array_size(noted);
		     i++)
			failed |= json_object_set(json_array_get(noted, i),
						  "archived", json_true()) != 0;
		gathering_finish(gathering, warnings);
		if (!failed)
			return list;
		error_out_of_memory(error);
	}
	if (!warn_of_stall(warnings, error)) {
		json_decref(list);
		return NULL;
	}
	/* A list in Lua has no place for a warning. */
	store_lock(&session.store);
	struct window *history =
		store_latest_window(&session.store, KIND_HISTORY);
	if (history != NULL)
		report_warn(&history->report,
			    "the history's directory did not answer when slow "
			    "requests or figures of memory were listed");
	store_unlock(&session.store);
	if (list == NULL)
		error_out_of_memory(error);
	return list;
}

json_t *
past_list_requests(const struct query *query, struct error *error)
{
	struct report report;
	struct window *window = profiler_acquire(
		&(struct query){.kind = KIND_REQUESTS}, &report, error);
	if (window == NULL)
		return NULL;
	store_lock(&session.store);
	store_collect(&session.store);
	json_t *list = requests_to_json(&session.store, window);
	window->reader_count--;
	store_unlock(&session.store);
	struct disk_query disk;
	if (recording_select(query, KIND_REQUESTS, &disk) &&
	    (list = past_add_notes(list, &disk.selection, NOTE_REQUESTS,
				   query->warnings, error)) == NULL)
		return NULL;
	list = request_list_finish(list);
	if (list == NULL)
		error_out_of_memory(error);
	return list;
}

json_t *
memory_history(const struct query *query, struct error *error)
{
	struct report report;
	if (profiler_report(&(struct query){.kind = KIND_HISTORY}, &report,
			    error) != 0)
		return NULL;
	int64_t oldest_ns = report.started_ns + report.duration_ns -
			    profiler_history_keep_ns();
	json_t *points = memory_series_points(
		report.stepped_ns, MAX(query->from_ns, oldest_ns),
		query->to_ns != 0 ? query->to_ns : INT64_MAX);
	struct disk_query disk;
	if (recording_select(query, KIND_HISTORY, &disk)) {
		disk_query_end_at(&disk, &report, oldest_ns);
		points = past_add_notes(points, &disk.selection, NOTE_MEMORY,
					query->warnings, error);
		if (points == NULL)
			return NULL;
	}
	points = json_sorted(points, "time", false);
	if (points == NULL)
		error_out_of_memory(error);
	return points;
}
