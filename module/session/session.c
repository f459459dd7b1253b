/* Opens and closes windows. Any thread. */
#include "session/session.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/os/file.h"
#include "base/util.h"
#include "session/memory_cap.h"
#include "session/recording.h"
#include "session/store/collect.h"
#include "session/store/heap_sites.h"
#include "session/store/native_sites.h"
#include "session/subject/subject.h"

enum { SCRAPES_RUNNING_MAX = 16 };

struct session session = {.lock = LOCK_INITIALIZER(LOCK_SESSION),
			  .first_lock = LOCK_INITIALIZER(LOCK_FIRST_VM),
			  .census_lock = LOCK_INITIALIZER(LOCK_CENSUS)};

struct target
session_target(void)
{
	lock_take(&session.lock);
	struct target target = session.sampler.target;
	lock_release(&session.lock);
	return target;
}

void
session_lock_store(void)
{
	struct store *store = &session.store;
	struct sampler *sampler = &session.sampler;
	store_lock(store);
	struct window *heap = store_running_heap(store);
	bool has_heap = heap != NULL;
	store->blocks = has_heap ? allocations_blocks(&sampler->heap) : NULL;
	if (has_heap && allocations_are_displaced(&sampler->heap))
		report_warn(&heap->report,
			    "the host has replaced the VM's allocator, so "
			    "allocations and frees may be missing; start the "
			    "heap profile anew");
	for (int source = 0; source < SOURCE_COUNT; source++) {
		if (sampler->recorders[source] != NULL)
			store->channels[source] =
				&sampler->recorders[source]->channel;
	}
}

void
session_release(struct window *window)
{
	store_lock(&session.store);
	if (window != NULL)
		window->reader_count--;
	store_unlock(&session.store);
}

/** Has both threads look at the session soon. The collector ends the upkeep. */
static int
session_wake(struct error *error)
{
	if (background_wake(&session.collector, error) != 0)
		return -1;
	session.pass_delay_ns = 0;
	session.upkeep_delay_ns = 100 * NS_PER_MS;
	return worker_submit(&session.upkeep, 0, error);
}

void
session_after_fork(void)
{
	bool was_sampling = sources_are_running(&session.sampler);
	for (int kind = 0; kind < KIND_COUNT; kind++)
		error_set(&session.interruptions[kind],
			  was_sampling ? ECHILD : 0,
			  "the profile stayed in the parent of a fork");
	lock_create(&session.lock, LOCK_SESSION);
	lock_create(&session.census_lock, LOCK_CENSUS);
	lock_create(&session.first_lock, LOCK_FIRST_VM);
	vms_after_fork();
	store_create(&session.store, 0);
	recording_after_fork();
	stream_after_fork();
	memset(session.settings, 0, sizeof(session.settings));
	session.deferred_path = NULL;
	session.collector.state = 0;
	session.upkeep_delay_ns = 0;
}

static void
include(struct sampling *wanted, enum record_source source,
	const struct window *window)
{
	const struct report *report = &window->report;
	if (!window_takes(window, source))
		return;
	if (wanted->interval == 0 || report->interval_ns < wanted->interval)
		wanted->interval = report->interval_ns;
	wanted->mode = MAX(wanted->mode, report->mode);
	wanted->engine = report->engine;
}

/** Samples as finely and as richly as the running windows and `added` need. */
static int
adjust_sources(const struct window *added, struct error *error)
{
	struct sampling wanted[SOURCE_COUNT] = {0};
	store_lock(&session.store);
	for (int source = 0; source < SOURCE_COUNT; source++) {
		for (const struct window *window = session.store.windows;
		     window != NULL; window = window->next)
			include(&wanted[source], source, window);
		if (added != NULL)
			include(&wanted[source], source, added);
	}
	store_unlock(&session.store);
	return vms_adjust(wanted, error);
}

int
session_resample(struct error *error)
{
	if (adjust_sources(NULL, error) != 0)
		return -1;
	return sources_are_running(&session.sampler) ? session_wake(error) : 0;
}

/** Goes back to what the running windows need, or ends them. */
static void
settle_sources(void)
{
	struct error cause;
	if (adjust_sources(NULL, &cause) != 0)
		session_close_all(&cause);
	/* Our threads may be asleep for long, and should end soon. */
	session_wake(&cause);
}

static int
check_may_open(const struct start_options *options, struct error *error)
{
	bool calls_vm = options->origin == ORIGIN_HEAP ||
			options->clock == PROFILE_CLOCK_REQUEST;
	if (subject->check(calls_vm ? ABILITY_CALL_VM : ABILITY_SAMPLE_TIME,
			   &session.sampler.target, error) != 0)
		return -1;
	enum profile_kind kind = kind_of_origin(options->origin);
	int running = 0;
	store_lock(&session.store);
	for (const struct window *window = session.store.windows;
	     window != NULL; window = window->next)
		running += window->report.running &&
			   window_kind(window) == kind && !window->is_private &&
			   !options->is_private;
	store_unlock(&session.store);
	if (kind != KIND_SCRAPE && running > 0)
		return error_set(error, EALREADY, "%s is running already",
				 kind_names[kind]);
	if (running >= SCRAPES_RUNNING_MAX)
		return error_set(error, EAGAIN,
				 "%d scrapes are running, which is the limit",
				 running);
	return 0;
}

static void
note_sources(struct window *window)
{
	char caveat[WARNING_SIZE_MAX];
	if (window->report.running && !window_covers_all_vms(window) &&
	    vms_caveat(caveat))
		report_warn(&window->report, "%s", caveat);
	if (window_takes(window, SOURCE_CPU) && session.sampler.warning != NULL)
		report_warn(&window->report, "%s", session.sampler.warning);
	if (window_takes(window, SOURCE_CPU))
		window->report.timer |=
			window->report.engine == ENGINE_ASYNC
				? cpu_timers_kind(&session.sampler.timers)
				: engines[window->report.engine]->timer;
}

static int
start_sampling(struct window *window, const char *path, struct error *error)
{
	struct report *report = &window->report;
	bool defers = path != NULL && engines[report->engine]->finish != NULL;
	char *deferred_path = defers ? strdup(path) : NULL;
	if (defers && deferred_path == NULL)
		return error_out_of_memory(error);
	if (adjust_sources(window, error) != 0) {
		free(deferred_path);
		settle_sources();
		return -1;
	}
	if (defers)
		session.deferred_path = deferred_path;
	note_sources(window);
	const struct error *shortfall = &session.sampler.shortfall;
	if (shortfall->code != 0 && window_takes(window, SOURCE_CPU) &&
	    report->interval_ns < kernel_tick_ns())
		report_warn(
			report,
			"the kernel gives a sample only every %g ms here, "
			"because %s; the intervals between count as overruns",
			(double)kernel_tick_ns() / NS_PER_MS,
			shortfall->message);
	return 0;
}

/** Only one window can have the sampled blocks, and a user's comes first. */
static int
end_private_heap(struct error *error)
{
	store_lock(&session.store);
	struct window *heap = store_running_heap(&session.store);
	store_unlock(&session.store);
	return heap != NULL ? session_close(heap, error) : 0;
}

static int
end_adopted(const struct start_options *options, struct error *error)
{
	store_lock(&session.store);
	struct window *latest = store_latest_window(
		&session.store, kind_of_origin(options->origin));
	bool gives_way = latest != NULL && latest->report.running &&
			 latest->is_adopted && !options->resumes &&
			 !options->is_private && !options->is_adopted;
	store_unlock(&session.store);
	return gives_way ? session_close(latest, error) : 0;
}

static void
apply_options(struct window *window, const struct start_options *options)
{
	window->native.is_wanted = options->is_native;
	window->keep_ns = options->keep_ns;
	window->requests.slower_than_ns = options->slower_than_ns;
	window->requests.keep = options->keep_count;
	window->is_private = options->is_private;
	window->is_adopted = options->is_adopted;
	window->requests.quick_stride = options->is_private;
}

/** A history's rows count in its interval, and on its clock. */
static bool
can_reopen(const struct window *stopped, const struct report *wanted)
{
	return window_kind(stopped) != KIND_HISTORY ||
	       (stopped->report.interval_ns == wanted->interval_ns &&
		stopped->report.clock == wanted->clock);
}

/** Under the store's lock. */
static void
reopen(struct window *stopped, const struct report *wanted,
       const struct start_options *options)
{
	struct report *report = &stopped->report;
	if (options->id != 0)
		report->id = options->id;
	report->mode = wanted->mode;
	report->engine = wanted->engine;
	report->interval_ns = wanted->interval_ns;
	report->warning_count = wanted->warning_count;
	memcpy(report->warnings, wanted->warnings, sizeof(report->warnings));
	if (window_kind(stopped) == KIND_HEAP) {
		heap_clear_live(stopped, false);
		heap_clear_live(stopped, true);
		report_warn(report,
			    "sampling was stopped for a while, and "
			    "blocks from before that do not count as live");
	}
	apply_options(stopped, options);
	window_reopen(stopped, session.sampler.target.cpu_clock);
	store_feed_window(&session.store, stopped);
}

/** Earlier histories stay a part of this one, unless its directory has them. */
static void
link_histories(struct window *history, const struct window *stopped,
	       const struct start_options *options)
{
	bool goes_on = stopped != NULL && options->directory == NULL;
	for (struct window *at = session.store.windows; at != history;
	     at = at->next)
		at->is_continued =
			goes_on && (at->is_continued || at == stopped);
	if (goes_on) {
		history->lineage = stopped->lineage;
		history->is_archived = true;
	}
}

/** Takes over a new window. Returns it, or the stopped one in its place. */
static struct window *
enter_store(struct window *window, const struct start_options *options)
{
	struct store *store = &session.store;
	/* What was dropped before this moment is not the new window's. */
	session_lock_store();
	if (options->resumes)
		store_collect(store);
	else
		store_collect_some(store);
	struct window *stopped =
		options->resumes
			? store_latest_window(store, window_kind(window))
			: NULL;
	if (stopped != NULL && can_reopen(stopped, &window->report)) {
		reopen(stopped, &window->report, options);
		free(window);
		window = stopped;
	} else {
		window_open(window, session.sampler.target.cpu_clock,
			    options->duration_ns);
		store_add_window(store, window);
		if (options->origin == ORIGIN_HISTORY)
			link_histories(window, stopped, options);
	}
	window->native.blocks = session.sampler.native.blocks;
	store_unlock(store);
	return window;
}

struct window *
session_open(const struct start_options *options, struct error *error)
{
	bool is_heap = options->origin == ORIGIN_HEAP;
	struct report report = {.id = options->id,
				.origin = options->origin,
				.running = true,
				.mode = options->mode,
				.clock = options->clock,
				.measure =
					is_heap ? MEASURE_LIVE : MEASURE_TIME,
				.interval_ns = options->interval_ns};
	/* The collector looks at the session only once its lock is free. */
	if (end_adopted(options, error) != 0 ||
	    check_may_open(options, error) != 0 ||
	    (is_heap ? end_private_heap(error)
		     : subject->choose_engine(&session.sampler, options->engine,
					      &report, error)) != 0 ||
	    memory_cap_apply(&session.store, error) != 0 ||
	    session_wake(error) != 0)
		return NULL;
	struct window *window = calloc(1, sizeof(*window));
	if (window == NULL) {
		error_out_of_memory(error);
		return NULL;
	}
	window->report = report;
	apply_options(window, options);
	const char *path =
		options->mode != MODE_COUNTERS ? options->path : NULL;
	if (start_sampling(window, path, error) != 0) {
		free(window);
		return NULL;
	}
	bool streams = options->stream != NULL;
	window->reader_count = options->origin == ORIGIN_SCRAPE ||
			       options->is_private || streams;
	if (!options->is_private)
		session.interruptions[window_kind(window)].code = 0;
	if (!options->is_private && kind_resumes(window_kind(window)))
		session.settings[window_kind(window)] = *options;
	store_list_threads(&session.store);
	window = enter_store(window, options);
	if (streams)
		stream_start(options->stream, &session.store, window);
	if (options->origin == ORIGIN_HISTORY)
		recording_start(options->recording, window);
	return window;
}

/** Takes over what an engine has kept by itself. */
static int
finish_engine(struct window *window, struct error *error)
{
	struct report counters = window->report;
	struct buffer file = {0};
	int status = engines[counters.engine]->finish(&session.sampler,
						      &counters, &file, error);
	if (status != 0 && error->code == ETIMEDOUT)
		return -1;
	if (status == 0 && session.deferred_path != NULL)
		status = file_save(session.deferred_path, file_copy_buffer,
				   &file, error);
	free(session.deferred_path);
	session.deferred_path = NULL;
	store_lock(&session.store);
	window->report = counters;
	window->file = file;
	session.store.budget.used += file.capacity;
	store_unlock(&session.store);
	return status;
}

/** Leaves the sources as they are. */
static void
close_window(struct window *window, const struct error *cause)
{
	struct store *store = &session.store;
	enum profile_kind kind = window_kind(window);
	session_lock_store();
	/* The blocks are weighed now, so their sites must be known. */
	if (kind == KIND_HEAP)
		store_collect(store);
	else
		store_collect_some(store);
	store_end_window(store, window);
	if (window->native.is_wanted)
		native_weigh_live(window);
	if (kind == KIND_HEAP && store->blocks != NULL) {
		heap_weigh_live(window, store->blocks);
		store->blocks = NULL;
	}
	if (cause == NULL && kind == KIND_SCRAPE &&
	    clock_ns(CLOCK_MONOTONIC) < window->deadline_ns)
		report_warn(&window->report,
			    "cut short: the client or the server ended it "
			    "before the %" PRId64 " ms that were asked for",
			    (window->deadline_ns - window->opened_ns) /
				    NS_PER_MS);
	if (cause != NULL)
		report_warn(&window->report, "sampling ended early: %s",
			    cause->message);
	store_unlock(store);
	if (cause != NULL && !window->is_private)
		session.interruptions[kind] = *cause;
	if (kind == KIND_MANUAL)
		stream_end();
	if (kind == KIND_HISTORY)
		recording_end();
}

int
session_close(struct window *window, struct error *error)
{
	if (window_kind(window) != KIND_HEAP &&
	    session_check_sources(error) != 0)
		return -1;
	int status = engines[window->report.engine]->finish != NULL
			     ? finish_engine(window, error)
			     : 0;
	if (status != 0 && error->code == ETIMEDOUT)
		return -1;
	close_window(window, NULL);
	settle_sources();
	return status;
}

static void
close_each(bool (*is_chosen)(const struct window *window),
	   const struct error *cause)
{
	struct error ignored;
	for (;;) {
		store_lock(&session.store);
		struct window *window = session.store.windows;
		while (window != NULL &&
		       (!window->report.running ||
			(is_chosen != NULL && !is_chosen(window))))
			window = window->next;
		store_unlock(&session.store);
		if (window == NULL)
			break;
		if (engines[window->report.engine]->finish != NULL)
			finish_engine(window, &ignored);
		close_window(window, cause);
	}
}

static bool
is_of_time(const struct window *window)
{
	return window_kind(window) != KIND_HEAP;
}

void
session_close_all(const struct error *cause)
{
	struct error ignored;
	close_each(cause != NULL ? is_of_time : NULL, cause);
	adjust_sources(NULL, &ignored);
}

static bool
is_of_first_vm(const struct window *window)
{
	return !window_covers_all_vms(window);
}

void
session_replace_first(void)
{
	struct error cause;
	error_set(&cause, ENODEV, "the VM of thread '%s' has ended",
		  session.sampler.thread_name);
	close_each(is_of_first_vm, &cause);
	vms_promote();
	if (session_resample(&cause) != 0)
		session_close_all(&cause);
}

int
session_check_sources(struct error *error)
{
	if (vms_check(error) != 0) {
		session_close_all(error);
		return -1;
	}
	store_lock(&session.store);
	for (struct window *window = session.store.windows; window != NULL;
	     window = window->next)
		note_sources(window);
	store_unlock(&session.store);
	return 0;
}
