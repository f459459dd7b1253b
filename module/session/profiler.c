/* Starts, stops and exports profiles for the front ends. Any thread. */
#include "session/profiler.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "analysis/format/read.h"
#include "base/clock.h"
#include "base/json_text.h"
#include "base/os/file.h"
#include "base/util.h"
#include "session/census.h"
#include "session/compiler.h"
#include "session/past.h"
#include "session/recording.h"
#include "session/session.h"
#include "session/snapshot.h"
#include "session/store/collect.h"
#include "session/store/label_sets.h"
#include "sources/jit/recorder.h"

void
profiler_prepare_resume(struct options options, struct start_options *start)
{
	lock_take(&session.lock);
	const struct start_options *before =
		&session.settings[kind_of_origin(start->origin)];
	if (before->interval_ns != 0)
		start_options_resume(options, before, start);
	lock_release(&session.lock);
}

/** A shorter `keep` would erase what is there. Returns whether one was asked.
 */
static bool
keep_as_long(struct start_options *options)
{
	lock_take(&session.lock);
	int64_t before_ns = session.settings[KIND_HISTORY].keep_ns;
	lock_release(&session.lock);
	bool is_shorter = options->keep_ns < before_ns;
	options->keep_ns = MAX(options->keep_ns, before_ns);
	return is_shorter;
}

/** No lock is held, since a disk may have stalled. */
static int
open_files(struct start_options *options, struct error *error)
{
	if (options->directory != NULL)
		return (options->recording = recording_new(options, error)) !=
				       NULL
			       ? 0
			       : -1;
	if (options->path == NULL)
		return 0;
	/* The last profile may have had the same path. */
	stream_wait(&session.store, NULL, DEADLINE_NEVER, error);
	/* The host's own engine has its samples only at the end. */
	if (options->mode == MODE_COUNTERS || options->engine == ENGINE_SYSPROF)
		return 0;
	return (options->stream = stream_open(options->path, error)) != NULL
		       ? 0
		       : -1;
}

int
profiler_start(const struct start_options *given, struct report *report,
	       struct error *error)
{
	struct start_options options = *given;
	struct disk_query disk;
	bool resumes_history =
		options.resumes && options.origin == ORIGIN_HISTORY;
	bool is_shorter = resumes_history && keep_as_long(&options);
	if (resumes_history &&
	    recording_select(&(struct query){0}, KIND_HISTORY, &disk))
		options.directory = disk.directory;
	if (open_files(&options, error) != 0)
		return -1;
	lock_take(&session.lock);
	struct window *window = session_open(&options, error);
	if (window != NULL) {
		store_lock(&session.store);
		store_report(&session.store, window, report);
		store_unlock(&session.store);
	}
	lock_release(&session.lock);
	if (options.stream != NULL)
		stream_release(options.stream);
	if (window == NULL)
		recording_delete(options.recording);
	else if (is_shorter)
		report_warn(report,
			    "option 'keep' stays at %g s, since less would "
			    "erase samples; only the application can lower it",
			    (double)options.keep_ns / NS_PER_SECOND);
	return window != NULL ? 0 : -1;
}

void
profiler_release_scrape(uint32_t id)
{
	struct error ignored;
	store_lock(&session.store);
	store_find_window(&session.store, id)->reader_count--;
	store_unlock(&session.store);
	worker_submit(&session.upkeep, 0, &ignored);
}

/** Keeps the window in the store until session_release(). */
static struct window *
acquire(const struct query *query, struct report *report, struct error *error)
{
	session_lock_store();
	store_collect_some(&session.store);
	struct window *window =
		query->id != PROFILE_LATEST
			? store_find_window(&session.store, query->id)
			: store_latest_window(&session.store, query->kind);
	if (window != NULL) {
		window->reader_count++;
		store_report(&session.store, window, report);
	} else if (query->id != PROFILE_LATEST) {
		error_set(error, ENOENT, "no profile with id %u is kept",
			  query->id);
	} else if (session.store.has_lost_latest[query->kind]) {
		error_set(error, ENOENT,
			  "the latest profile has made room for a running one; "
			  "raise LJPROF_MEMORY_MB to keep more");
	} else if (query->kind == KIND_MANUAL) {
		error_set(error, ENOENT,
			  "there is no profile yet; start one first");
	} else {
		const char *name = kind_names[query->kind];
		error_set(error, ESRCH,
			  "%s is not running; start it with ljprof.%s.start() "
			  "or /profile/%s/start",
			  name, name, name);
	}
	store_unlock(&session.store);
	return window;
}

static int
not_running(enum profile_kind kind, struct error *error)
{
	const struct error *cause = &session.interruptions[kind];
	return error_set(error, ESRCH, "%s is not running%s%s",
			 kind_names[kind], cause->code != 0 ? ": " : "",
			 cause->code != 0 ? cause->message : "");
}

int
profiler_stop(const struct query *query, struct report *report,
	      struct error *error)
{
	lock_take(&session.lock);
	struct window *window = acquire(query, report, error);
	bool was_running = window != NULL && report->running;
	int status = was_running ? session_close(window, error) : -1;
	if (!was_running && (window != NULL || query->id == PROFILE_LATEST))
		not_running(query->kind, error);
	lock_release(&session.lock);
	if (was_running) {
		struct error stall;
		if (stream_wait(&session.store, window, DEADLINE_NEVER,
				&stall) != 0) {
			*error = stall;
			status = -1;
		}
		store_lock(&session.store);
		store_report(&session.store, window, report);
		if (window->file_failure.code != 0) {
			*error = window->file_failure;
			status = -1;
		}
		store_unlock(&session.store);
	}
	session_release(window);
	return status;
}

static void
idle_report(struct report *report)
{
	*report =
		(struct report){.pid = getpid(),
				.mode = MODE_STACK,
				.interval_ns = INTERVAL_MS_DEFAULT * NS_PER_MS};
	gethostname(report->hostname, sizeof(report->hostname) - 1);
}

int
profiler_report(const struct query *query, struct report *report,
		struct error *error)
{
	struct window *window = acquire(query, report, error);
	if (window == NULL) {
		idle_report(report);
		return query->id == PROFILE_LATEST && query->kind == KIND_MANUAL
			       ? 0
			       : -1;
	}
	session_release(window);
	return 0;
}

json_t *
profiler_list(json_t *(*to_json)(const struct report *report))
{
	json_t *list = json_array();
	session_lock_store();
	store_collect_some(&session.store);
	for (struct window *window = session.store.windows; window != NULL;
	     window = window->next) {
		struct report report;
		store_report(&session.store, window, &report);
		if (!window->is_private)
			list = json_with_item(list, to_json(&report));
	}
	store_unlock(&session.store);
	return list;
}

json_t *
profiler_requests(const struct query *query, struct error *error)
{
	struct report report;
	struct window *window =
		acquire(&(struct query){.kind = KIND_REQUESTS}, &report, error);
	json_t *list = window != NULL ? past_list_requests(window, query, error)
				      : NULL;
	session_release(window);
	return list;
}

/** The profile has the window's report already. */
static int
read_window(struct window *window, const struct query *query,
	    struct profile *profile, struct error *error)
{
	struct report report = profile->report;
	struct window_mark start = {0};
	int status = 0;
	if (report.origin == ORIGIN_FILE) {
		profile->report = (struct report){0};
		status = profile_read(window->file.data, window->file.size,
				      COMMAND_READ_SIZE_MAX, profile, error);
		profile->report = report;
	} else if (report.origin == ORIGIN_HISTORY) {
		status = past_export_span(window, query, profile, error);
	} else if (report.origin == ORIGIN_REQUESTS) {
		status = past_export_requests(window, query, profile, error);
	} else if (report.origin == ORIGIN_HEAP &&
		   query->view == MEASURE_NATIVE) {
		status = store_export_native(&session.store, window, profile,
					     error);
	} else if (query->since != NULL) {
		status = store_export_change(&session.store, window,
					     query->since, profile, error);
	} else if (engines[report.engine]->read == NULL) {
		status = store_export(&session.store, window, &start, profile,
				      error);
	} else if (!report.running) {
		status = engines[report.engine]->read(&window->file, profile,
						      error);
	}
	return status == 0 && profile->failed ? error_out_of_memory(error)
					      : status;
}

int
profiler_read(const struct query *query, struct profile *profile,
	      struct error *error)
{
	struct window *window = acquire(query, &profile->report, error);
	int status = window != NULL ? read_window(window, query, profile, error)
				    : -1;
	session_release(window);
	return status;
}

void
profiler_settle_history(void)
{
	/* More than the sampler holds back is a loss, of which reports warn. */
	enum { OWED_INTERVALS_MAX = 7, OWED_MS_MAX = 50 };
	struct store *store = &session.store;
	session_lock_store();
	store_collect(store);
	store_await_rows(store);
	struct window *history = store_latest_window(store, KIND_HISTORY);
	if (history != NULL && history->report.running &&
	    history->report.engine == ENGINE_ASYNC &&
	    history->report.clock == PROFILE_CLOCK_CPU) {
		window_update(history);
		const struct report *report = &history->report;
		int64_t interval_ns = report->interval_ns,
			owed = (report->cpu_ns + interval_ns / 2) /
				       interval_ns -
			       (int64_t)(report->samples + report->overruns);
		/* Nearly all of it was spent in the kernel. */
		if (owed > 0 &&
		    owed <= MAX(OWED_INTERVALS_MAX,
				OWED_MS_MAX * NS_PER_MS / interval_ns))
			window_add(history, &store->budget,
				   (struct window_sample){.count = owed,
							  .samples = 1,
							  .state = VM_CFUNC},
				   clock_ns(CLOCK_MONOTONIC));
	}
	store_unlock(store);
}

int64_t
profiler_history_keep_ns(void)
{
	store_lock(&session.store);
	const struct window *history =
		store_latest_window(&session.store, KIND_HISTORY);
	int64_t keep_ns = history != NULL ? history->keep_ns : 0;
	store_unlock(&session.store);
	return keep_ns;
}

/** The running history, or else the latest profile of time; 0 for none. */
static uint32_t
latest_samples(void)
{
	uint32_t id = 0;
	session_lock_store();
	for (const struct window *window = session.store.windows;
	     window != NULL; window = window->next) {
		enum profile_kind kind = window_kind(window);
		if (kind > KIND_HISTORY || window->is_private ||
		    window->report.origin == ORIGIN_FILE)
			continue;
		id = window->report.id;
		if (kind == KIND_HISTORY && window->report.running)
			break;
	}
	store_unlock(&session.store);
	return id;
}

static bool
has_caveat(char text[WARNING_SIZE_MAX])
{
	store_lock(&session.store);
	bool has_any = vms_caveat(text);
	store_unlock(&session.store);
	return has_any;
}

json_t *
profiler_jit_report(struct error *error)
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
		profile.jit = compiler_report(&profile, error);
	char caveat[WARNING_SIZE_MAX];
	if (profile.jit != NULL && has_caveat(caveat))
		jit_report_warn(profile.jit, "%s", caveat);
	json_t *json =
		profile.jit != NULL ? jit_report_to_json(profile.jit) : NULL;
	if (json == NULL && profile.jit != NULL)
		error_out_of_memory(error);
	profile_destroy(&profile);
	return json;
}

struct heap_mark *
profiler_mark_heap(struct error *error)
{
	struct report report;
	struct window *window =
		acquire(&(struct query){.kind = KIND_HEAP}, &report, error);
	struct heap_mark *mark =
		window != NULL ? store_mark_heap(&session.store, window) : NULL;
	if (window != NULL && mark == NULL)
		error_out_of_memory(error);
	session_release(window);
	return mark;
}

static bool
wants_hosts_file(const struct window *window, const struct report *report,
		 const struct query *query)
{
	return report->engine == ENGINE_SYSPROF && !report->running &&
	       window->file.size > 0 && query_is_plain(query) &&
	       strcmp(query->format->name, "sysprof") == 0;
}

/** For a profile that is taken on the spot, and never kept. */
static int
export_taken(int (*take)(const struct query *, struct profile *,
			 struct error *),
	     const struct query *query, struct buffer *out,
	     struct report *report, struct error *error)
{
	struct profile profile;
	profile_create(&profile);
	int status = take(query, &profile, error);
	char caveat[WARNING_SIZE_MAX];
	if (has_caveat(caveat))
		report_warn(&profile.report, "%s", caveat);
	if (status == 0)
		status = query_write(query, &profile, out, report, error);
	profile_destroy(&profile);
	return status;
}

int
profiler_export(const struct query *query, struct buffer *out,
		struct report *report, struct error *error)
{
	if (query->kind == KIND_PARKED)
		return export_taken(census_take, query, out, report, error);
	if (query->kind == KIND_HEAP && query->view == MEASURE_RETAINED)
		return export_taken(retained_take, query, out, report, error);
	struct window *window = acquire(query, report, error);
	if (window == NULL)
		return -1;
	if (wants_hosts_file(window, report, query)) {
		buffer_append_large(out, window->file.data, window->file.size);
		session_release(window);
		return buffer_check(out, error);
	}
	struct profile profile;
	profile_create(&profile);
	profile.report = *report;
	int status = read_window(window, query, &profile, error);
	session_release(window);
	if (status == 0)
		compiler_annotate(&profile);
	if (status == 0)
		status = query_write(query, &profile, out, report, error);
	profile_destroy(&profile);
	return status;
}

struct save {
	const struct query *query;
	struct report *report;
};

static int
produce_export(void *argument, struct buffer *out, struct error *error)
{
	const struct save *save = argument;
	return profiler_export(save->query, out, save->report, error);
}

int
profiler_save(const struct query *query, const char *path,
	      struct report *report, struct error *error)
{
	return file_save(path, produce_export, &(struct save){query, report},
			 error);
}

int
profiler_keep_file(const char *name, struct buffer *file, struct report *report,
		   struct error *error)
{
	struct profile profile;
	profile_create(&profile);
	int status = profile_read(buffer_text(file), file->size,
				  COMMAND_READ_SIZE_MAX, &profile, error);
	*report = profile.report;
	profile_destroy(&profile);
	if (status != 0)
		return -1;
	struct window *window = calloc(1, sizeof(*window));
	if (window == NULL)
		return error_out_of_memory(error);
	snprintf(report->name, sizeof(report->name), "%s", name);
	window->report = *report;
	window->file = *file;
	*file = (struct buffer){0};
	/* Only the command keeps files, and its memory is its own. */
	work_memory.limit = SSIZE_MAX / 2;
	store_lock(&session.store);
	session.store.budget.used += window->file.capacity;
	store_add_window(&session.store, window);
	report->id = window->report.id;
	store_unlock(&session.store);
	return 0;
}

void
profiler_share_ids(_Atomic uint32_t *latest)
{
	store_lock(&session.store);
	session.store.shared_id = latest;
	uint32_t seen = 0;
	while (latest != NULL && seen < session.store.latest_id &&
	       !atomic_compare_exchange_weak(latest, &seen,
					     session.store.latest_id))
		continue;
	store_unlock(&session.store);
}

bool
profiler_recycle_labels(const struct pair_set *in_vm)
{
	session_lock_store();
	bool has_freed = store_collect_some(&session.store) &&
			 store_recycle_labels(&session.store, in_vm);
	store_unlock(&session.store);
	return has_freed;
}
