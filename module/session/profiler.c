/* Starts, stops and exports profiles for the front ends. Any thread. */
#include "session/profiler.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/json_text.h"
#include "base/os/file.h"
#include "base/util.h"
#include "session/session.h"
#include "session/store/collect.h"
#include "session/store/export.h"
#include "session/store/label_sets.h"

static struct settings_text
settings_of(enum profile_kind kind)
{
	lock_take(&session.lock);
	struct settings_text settings = session.settings[kind];
	lock_release(&session.lock);
	return settings;
}

json_t *
profiler_settings(enum profile_kind kind)
{
	struct settings_text settings = settings_of(kind);
	return json_loads(settings.text, 0, NULL);
}

void
profiler_inherit_settings(enum profile_kind kind, const json_t *given)
{
	struct settings_text settings = {0};
	struct error ignored;
	lock_take(&session.lock);
	if (session.settings[kind].text[0] == '\0' &&
	    settings_text_write(given, &settings, &ignored) == 0)
		session.settings[kind] = settings;
	lock_release(&session.lock);
}

int
profiler_prepare_resume(struct start_options *start, struct error *error)
{
	struct start_options given = *start;
	struct settings_text kept = settings_of(kind_of_origin(start->origin));
	if (kept.text[0] == '\0')
		return 0;
	json_t *settings = json_loads(kept.text, 0, NULL);
	/* Numbers and switches may have come as text, or not. */
	int status = json_object_update_missing(given.given, settings) != 0
			     ? error_out_of_memory(error)
			     : start_options_parse(
				       (struct options){given.given, true},
				       given.origin, start, error);
	json_decref(settings);
	start->id = given.id;
	start->resumes = true;
	return status;
}

int
profiler_open(const struct start_options *options, window_opened *opened,
	      struct report *report, struct error *error)
{
	lock_take(&session.lock);
	struct window *window = session_open(options, error);
	if (window != NULL) {
		if (opened != NULL)
			opened(window, options);
		store_lock(&session.store);
		store_report(&session.store, window, report);
		store_unlock(&session.store);
	}
	lock_release(&session.lock);
	return window != NULL ? 0 : -1;
}

int
profiler_start(const struct start_options *given, struct report *report,
	       struct error *error)
{
	struct start_options options = *given;
	const struct kind *kind = kinds[kind_of_origin(options.origin)];
	return kind->start != NULL
		       ? kind->start(&options, report, error)
		       : profiler_open(&options, NULL, report, error);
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

struct window *
profiler_acquire(const struct query *query, struct report *report,
		 struct error *error)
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
	} else if (kinds[query->kind]->name == NULL) {
		error_set(error, ENOENT,
			  "there is no profile yet; start one first");
	} else {
		const char *name = kind_name(query->kind);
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
	return error_set(error, ESRCH, "%s is not running%s%s", kind_name(kind),
			 cause->code != 0 ? ": " : "",
			 cause->code != 0 ? cause->message : "");
}

int
profiler_close(const struct query *query, window_closed *closed,
	       struct report *report, struct error *error)
{
	lock_take(&session.lock);
	struct window *window = profiler_acquire(query, report, error);
	bool was_running = window != NULL && report->running;
	int status = was_running ? session_close(window, error) : -1;
	if (!was_running && (window != NULL || query->id == PROFILE_LATEST))
		not_running(query->kind, error);
	lock_release(&session.lock);
	if (was_running) {
		if (closed != NULL && closed(window, error) != 0)
			status = -1;
		store_lock(&session.store);
		store_report(&session.store, window, report);
		store_unlock(&session.store);
	}
	session_release(window);
	return status;
}

int
profiler_stop(const struct query *query, struct report *report,
	      struct error *error)
{
	const struct kind *kind = kinds[query->kind];
	return kind->stop != NULL ? kind->stop(query, report, error)
				  : profiler_close(query, NULL, report, error);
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
	struct window *window = profiler_acquire(query, report, error);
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

/** The profile has the window's report already. */
static int
read_window(struct window *window, const struct query *query,
	    struct profile *profile, struct error *error)
{
	const struct kind *kind = kind_of(window);
	int status = kind->export != NULL
			     ? kind->export(window, query, profile, error)
			     : store_export(&session.store, window,
					    &(struct window_mark){0}, profile,
					    error);
	return status == 0 && profile->failed ? error_out_of_memory(error)
					      : status;
}

int
profiler_read(const struct query *query, struct profile *profile,
	      struct error *error)
{
	struct window *window =
		profiler_acquire(query, &profile->report, error);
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
	    !window_takes(history, SOURCE_WAITS)) {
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

static bool
wants_hosts_file(const struct window *window, const struct report *report,
		 const struct query *query)
{
	return report->engine == ENGINE_SYSPROF && !report->running &&
	       window->file.size > 0 && query_is_plain(query) &&
	       strcmp(query->format->name, "sysprof") == 0;
}

bool
profiler_caveat(char text[WARNING_SIZE_MAX])
{
	store_lock(&session.store);
	bool has_any = vms_caveat(text);
	store_unlock(&session.store);
	return has_any;
}

/** Returns 1 if it has put the bytes of the host's own file into `out`. */
static int
read_kept(const struct query *query, struct profile *profile,
	  struct buffer *out, struct error *error)
{
	struct window *window =
		profiler_acquire(query, &profile->report, error);
	if (window == NULL)
		return -1;
	int status = 1;
	if (wants_hosts_file(window, &profile->report, query))
		buffer_append_large(out, window->file.data, window->file.size);
	else
		status = read_window(window, query, profile, error);
	session_release(window);
	if (status == 0)
		KINDS_CALL(annotate, profile);
	return status;
}

int
profiler_export(const struct query *query, struct buffer *out,
		struct report *report, struct error *error)
{
	const struct kind *kind = kinds[query->kind];
	struct profile profile;
	profile_create(&profile);
	char caveat[WARNING_SIZE_MAX];
	int status =
		kind->take != NULL ? kind->take(query, &profile, error) : 1;
	if (status == 1)
		status = read_kept(query, &profile, out, error);
	else if (profiler_caveat(caveat))
		report_warn(&profile.report, "%s", caveat);
	*report = profile.report;
	if (status == 0)
		status = query_write(query, &profile, out, report, error);
	profile_destroy(&profile);
	return status == 1 ? buffer_check(out, error) : status;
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
