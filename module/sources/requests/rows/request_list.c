/* Lists and exports slow requests. Any thread. */
#include "sources/requests/rows/request_list.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "analysis/format/format.h"
#include "base/clock.h"
#include "base/json_text.h"
#include "base/memory.h"
#include "session/store/label_strings.h"
#include "session/store/translation.h"
#include "sources/requests/rows/slow_requests.h"

/** A request shows the labels under which it spent the most time at once. */
struct longest {
	int64_t elapsed_ns;
	uint32_t labels;
};

static json_t *
labels_to_json(const struct store *store, uint32_t set)
{
	json_t *labels = json_object();
	while (set != 0) {
		const struct store_label *label =
			table_row(&store->labels, set);
		json_t *key = json_clean_text(label_key_text(label->pair));
		labels = json_with(
			labels, json_string_value(key),
			json_clean_text(label_value_text(label->pair)));
		json_decref(key);
		set = label->rest;
	}
	return labels;
}

static json_t *
entry_to_json(const struct store *store, const struct window *window,
	      const struct request_entry *entry, uint32_t labels)
{
	int64_t started_ns = entry->began_ns + clock_ns(CLOCK_REALTIME) -
			     clock_ns(CLOCK_MONOTONIC);
	int64_t duration_ms = (entry->ended_ns - entry->began_ns) / NS_PER_MS;
	bool is_running = entry->ended_ns >= requests_horizon(store, window);
	return json_pack("{sI si so sf sb so}", "id",
			 (json_int_t)request_id(window, entry), "pid",
			 window->report.pid, "started",
			 report_time_to_json(started_ns), "duration",
			 (double)duration_ms / 1000, "running", is_running,
			 "labels", labels_to_json(store, labels));
}

json_t *
requests_to_json(struct store *store, const struct window *window)
{
	store_await_rows(store);
	store->export_count++;
	uint32_t entry_count = request_log(window)->entries.count,
		 row_count = window->sites.count;
	struct longest *longest = memory_new(entry_count + 1, sizeof(*longest));
	json_t *list = longest != NULL ? json_array() : NULL;
	for (uint32_t id = 1; list != NULL && id <= row_count; id++) {
		store_pause(store);
		const struct request_row *row = table_row(&window->sites, id);
		if (row->elapsed_ns > longest[row->key.time_ms].elapsed_ns)
			longest[row->key.time_ms] = (struct longest){
				row->elapsed_ns, row->key.labels};
	}
	for (uint32_t id = 1; list != NULL && id <= entry_count; id++) {
		store_pause(store);
		const struct request_entry *entry = request_entry(window, id);
		if (request_is_listed(window, entry))
			list = json_with_item(
				list, entry_to_json(store, window, entry,
						    longest[id].labels));
	}
	store->export_count--;
	memory_free(longest);
	return list;
}

/** Any member of a group reads a request from the history's directory. */
static json_t *
downloads_of(const json_t *request)
{
	json_int_t id = json_integer_value(json_object_get(request, "id")),
		   pid = json_integer_value(json_object_get(request, "pid"));
	char worker[sizeof("&worker=") + 20] = "";
	if (json_object_get(request, "archived") == NULL)
		snprintf(worker, sizeof(worker), "&worker=%lld", pid);
	json_t *urls = json_object();
	for (const struct format *at = formats; at->name != NULL; at++)
		urls = json_with(
			urls, at->name,
			json_sprintf("/profile/requests/"
				     "download?format=%s&request=%lld%s",
				     at->name, id, worker));
	return urls;
}

json_t *
request_list_finish(json_t *list)
{
	json_t *finished = list != NULL ? json_array() : NULL;
	for (size_t i = 0; i < json_array_size(list); i++) {
		json_t *request = json_array_get(list, i);
		finished = json_with_item(
			finished, json_with(json_incref(request), "downloads",
					    downloads_of(request)));
	}
	json_decref(list);
	return json_sorted(finished, "duration", true);
}

struct requests_export {
	/** By the number of an entry. */
	bool *is_wanted;
	bool is_tagged;
	int64_t remainder_ns;
};

static bool
is_wanted(const struct translation *translation,
	  const struct window_sample *row)
{
	const struct requests_export *export = translation->context;
	return export->is_wanted[row->time_ms];
}

static void
add_row(struct translation *translation, const struct window_sample *row,
	uint32_t number, struct profile_sample sample)
{
	(void)number;
	struct requests_export *export = translation->context;
	struct profile *profile = translation->profile;
	const struct window *window = translation->window;
	if (export->is_tagged) {
		const struct request_entry *entry =
			request_entry(window, row->time_ms);
		bool is_slow = entry->serial != 0;
		char id[sizeof("18446744073709551615")];
		snprintf(id, sizeof(id), "%" PRIu64,
			 is_slow ? request_id(window, entry) : row->time_ms);
		sample.labels = profile_add_label(
			profile, sample.labels,
			is_slow ? LABEL_REQUEST : LABEL_QUICK, id);
	}
	sample.time_ms = 0;
	sample.count =
		window_intervals(window, &export->remainder_ns,
				 ((const struct request_row *)row)->elapsed_ns);
	report_count(&profile->report, sample.state, sample.count);
	if (sample.count > 0)
		profile_add_sample(profile, sample);
}

int
store_export_requests(struct store *store, struct window *window, uint64_t id,
		      struct profile *profile, struct error *error)
{
	struct translation translation =
		translation_begin(store, window, profile);
	struct report *report = &profile->report;
	uint32_t count = request_log(window)->entries.count;
	bool *wanted = memory_new(count + 1, sizeof(*wanted));
	struct requests_export export = {wanted, id == REQUESTS_TAGGED,
					 report->interval_ns / 2};
	id = export.is_tagged ? 0 : id;
	int status = id != 0 ? error_set(error, ENOENT,
					 "no slow request with id %" PRIu64
					 " is kept",
					 id)
			     : 0;
	for (uint32_t number = 1; wanted != NULL && number <= count; number++) {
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
	translation.is_wanted = is_wanted;
	translation.add = add_row;
	translation.context = &export;
	status |= translation_finish(&translation, error);
	memory_free(wanted);
	return status;
}
