/* Keeps the figures of memory along with the history. Any thread. */
#include "sources/history/memory.h"

#include "base/json_text.h"
#include "session/profiler.h"
#include "session/session.h"
#include "sources/history/memory_series.h"
#include "sources/history/past.h"
#include "sources/history/recording.h"
#include "sources/memory/memory.h"

void
memory_upkeep(void)
{
	struct memory_figures point;
	if (!memory_series_is_due(&session.store))
		return;
	memory_glance(&point, session_target());
	memory_series_add(&session.store, &point);
}

json_t *
memory_history(const struct query *query, struct error *error)
{
	struct report report;
	if (profiler_report(&(struct query){.kind = KIND_HISTORY}, &report,
			    error) != 0)
		return NULL;
	store_lock(&session.store);
	const struct window *history =
		store_latest_window(&session.store, KIND_HISTORY);
	int64_t oldest_ns = report.started_ns + report.duration_ns -
			    (history != NULL ? history->keep_ns : 0);
	store_unlock(&session.store);
	json_t *points = memory_series_points_as_of(
		&session.store, report.stepped_ns,
		MAX(query->from_ns, oldest_ns),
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
