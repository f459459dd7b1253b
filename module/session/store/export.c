/* Chooses the rows of each kind of export. Any thread. */
#include "session/store/export.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/memory.h"
#include "session/store/collect.h"
#include "session/store/native_sites.h"
#include "session/store/slow_requests.h"
#include "session/store/translation.h"

static void
add_lost(struct profile *profile, enum vm_state state, uint64_t count)
{
	if (count > 0)
		profile_add_sample(
			profile,
			(struct profile_sample){
				.stack = profile_add_marker(profile, 0,
							    FRAME_NAME_DROPPED),
				.time_ms =
					profile->report.duration_ns / NS_PER_MS,
				.count = count,
				.state = state});
}

int
store_export(struct store *store, struct window *window,
	     struct window_mark *mark, struct profile *profile,
	     struct error *error)
{
	struct translation translation =
		translation_begin(store, window, profile);
	struct window_mark from = *mark;
	translation.first = from.sample_count;
	mark->sample_count = translation.end;
	memcpy(mark->lost, window->lost, sizeof(mark->lost));
	int status = translation_finish(&translation, error);
	for (int state = 0; state < SAMPLE_STATE_COUNT; state++)
		add_lost(profile, state, mark->lost[state] - from.lost[state]);
	return status;
}

int
store_export_native(struct store *store, struct window *window,
		    struct profile *profile, struct error *error)
{
	if (!window->native.is_wanted)
		return error_set(
			error, EINVAL,
			"option 'view' is 'native', but this heap profile was "
			"started without the option 'native'");
	struct translation translation =
		translation_begin(store, window, profile);
	profile->report.measure = MEASURE_NATIVE;
	if (window->report.running)
		native_weigh_live(window);
	return translation_finish(&translation, error);
}

int
store_export_span(struct store *store, struct window *window,
		  struct history_span span, struct profile *profile,
		  struct error *error)
{
	struct translation translation =
		translation_begin(store, window, profile);
	int64_t stepped_ns = span.is_steady ? profile->report.stepped_ns : 0,
		from_ns = span.from_ns + stepped_ns,
		to_ns = span.to_ns + stepped_ns;
	uint64_t lost[SAMPLE_STATE_COUNT] = {0};
	int status = history_select(window, from_ns, to_ns, &translation.range,
				    &profile->report, error);
	if (status == 0 && span.is_steady &&
	    translation.range.to_ms != UINT32_MAX)
		window->run.cut_ms =
			MAX(window->run.cut_ms, translation.range.to_ms);
	translation.is_span = true;
	if (status != 0)
		translation.end = 0;
	else
		translation.first =
			history_first_row(window, translation.range);
	if (translation.range.to_ms == UINT32_MAX)
		memcpy(lost, window->lost, sizeof(lost));
	status |= translation_finish(&translation, error);
	for (int state = 0; state < SAMPLE_STATE_COUNT; state++)
		add_lost(profile, state, lost[state]);
	return status;
}

struct heap_mark *
store_mark_heap(struct store *store, struct window *window)
{
	store_lock(store);
	store_collect(store);
	if (window->report.running && store->blocks != NULL)
		heap_weigh_live(window, store->blocks);
	struct heap_mark *mark =
		memory_new(1, sizeof(*mark) + (window->sites.count + 1) *
						      sizeof(*mark->sites));
	if (mark != NULL) {
		window_update(window);
		mark->report = window->report;
		mark->site_count = window->sites.count;
		mark->sites[0] = heap_site_memory(&window->lost_site);
	}
	for (uint32_t id = 1; mark != NULL && id <= mark->site_count; id++) {
		store_pause(store);
		store_await_rows(store);
		mark->sites[id] =
			heap_site_memory(table_row(&window->sites, id));
	}
	store_unlock(store);
	return mark;
}

int
store_export_change(struct store *store, struct window *window,
		    const struct heap_mark *since, struct profile *profile,
		    struct error *error)
{
	struct translation translation =
		translation_begin(store, window, profile);
	struct report *report = &profile->report;
	if (report->id == since->report.id) {
		translation.since = since;
		report->started_ns += since->report.duration_ns;
		report->duration_ns -= since->report.duration_ns;
	} else {
		report_warn(report, "the heap profile was started anew "
				    "meanwhile, and this is all of it");
	}
	return translation_finish(&translation, error);
}

int
store_export_requests(struct store *store, struct window *window, uint64_t id,
		      struct profile *profile, struct error *error)
{
	struct translation translation =
		translation_begin(store, window, profile);
	struct report *report = &profile->report;
	translation.tags_requests = id == REQUESTS_TAGGED;
	id = translation.tags_requests ? 0 : id;
	bool *wanted =
		memory_new(window->requests.entries.count + 1, sizeof(*wanted));
	int status = id != 0 ? error_set(error, ENOENT,
					 "no slow request with id %" PRIu64
					 " is kept",
					 id)
			     : 0;
	for (uint32_t number = 1;
	     wanted != NULL && number <= window->requests.entries.count;
	     number++) {
		const struct request_entry *entry =
			request_entry(window, number);
		wanted[number] = request_is_kept(window, entry) &&
				 (id == 0 || id == request_id(window, entry));
		if (id == 0 || !wanted[number])
			continue;
		status = 0;
		report->started_ns += entry->began_ns - window->opened_ns;
		report->duration_ns = entry->ended_ns - entry->began_ns;
		report->running =
			entry->ended_ns >= requests_horizon(store, window);
	}
	report_clear_counters(report);
	report_clear_cpu(report);
	profile->failed |= wanted == NULL;
	translation.requests = wanted;
	translation.remainder_ns = report->interval_ns / 2;
	status |= translation_finish(&translation, error);
	memory_free(wanted);
	return status;
}
