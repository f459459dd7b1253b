/* Opens and closes windows. Any thread. */
#include "control/session.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "control/sources.h"
#include "os/file.h"
#include "probe/probe.h"
#include "sampler/allocations.h"
#include "sampler/engine_sysprof.h"

enum { SCRAPES_RUNNING_MAX = 16 };

struct session session;

void
session_collect_and_lock(void)
{
	struct store *store = &session.store;
	pthread_mutex_lock(&store->lock);
	struct window *heap = store_latest_window(store, KIND_HEAP);
	store->blocks = heap != NULL && heap->report.running
				? sources_watch_heap(heap)
				: NULL;
	for (int source = 0; source < SOURCE_COUNT; source++) {
		if (session.recorders[source] != NULL &&
		    (source != SOURCE_HEAP || store->blocks != NULL))
			store_collect(store,
				      &session.recorders[source]->channel);
	}
}

void
session_release(struct window *window)
{
	pthread_mutex_lock(&session.store.lock);
	if (window != NULL)
		window->reader_count--;
	pthread_mutex_unlock(&session.store.lock);
}

/** Goes back to what the running windows need, or ends them. */
static void
sampling_settle(enum profile_engine engine)
{
	struct error cause;
	if (sources_adjust(engine, NULL, &cause) != 0)
		session_close_all(&cause);
}

static int
check_may_open(const struct start_options *options, struct error *error)
{
	if (session.target.state == NULL)
		return error_set(error, ENODEV, "the VM has been closed");
	enum profile_kind kind = kind_of_origin(options->origin);
	int running = 0;
	pthread_mutex_lock(&session.store.lock);
	for (const struct window *window = session.store.windows;
	     window != NULL; window = window->next)
		running +=
			window->report.running && window_kind(window) == kind;
	pthread_mutex_unlock(&session.store.lock);
	if (kind != KIND_SCRAPE && running > 0)
		return error_set(error, EALREADY, "%s is running already",
				 kind_names[kind]);
	if (running >= SCRAPES_RUNNING_MAX)
		return error_set(error, EAGAIN,
				 "%d scrapes are running, which is the limit",
				 running);
	if (kind == KIND_HEAP)
		return 0;
	if (session.engine == ENGINE_SYSPROF ||
	    (session.engine != ENGINE_COUNT &&
	     options->engine != ENGINE_COUNT &&
	     options->engine != session.engine))
		return error_set(error, EBUSY,
				 "engine '%s' is running, and cannot be shared "
				 "with this profile",
				 engine_names[session.engine]);
	return 0;
}

static void
choose_engine(enum profile_engine asked, struct report *report)
{
	struct error reason;
	report->engine = asked != ENGINE_COUNT ? asked : session.engine;
	if (asked == ENGINE_COUNT && vm_probed_layout(&reason) == NULL) {
		report->engine = ENGINE_JIT_PROFILE;
		report_warn(report, "fell back to engine jit.profile: %s",
			    reason.message);
	} else if (report->engine == ENGINE_COUNT) {
		report->engine = ENGINE_ASYNC;
	}
	if (report->engine == ENGINE_JIT_PROFILE)
		report_warn(report, "jit.profile discards compiled code, sees "
				    "no C frames and no resumers of "
				    "coroutines, and looks at the stack later "
				    "than its tick");
	if (report->engine == ENGINE_SYSPROF)
		report_warn(report,
			    "misc.sysprof charges other threads' time "
			    "to Lua, has no Lua callers for "
			    "compiled code, and gives counters and stacks only "
			    "once stopped");
}

static int
open_host_sysprof(const struct start_options *options,
		  const struct window *window, struct error *error)
{
	char *path = options->path != NULL && options->mode != MODE_COUNTERS
			     ? strdup(options->path)
			     : NULL;
	if (path == NULL && options->path != NULL &&
	    options->mode != MODE_COUNTERS)
		return error_out_of_memory(error);
	if (host_sysprof_start(&session.target, &window->report, error) != 0) {
		free(path);
		return -1;
	}
	session.deferred_path = path;
	session.engine = ENGINE_SYSPROF;
	return 0;
}

static int
open_sampling(const struct start_options *options, struct window *window,
	      struct error *error)
{
	enum profile_engine engine = window->report.engine;
	/* The file comes last, so that no other failure leaves it emptied. */
	if (sources_adjust(engine, window, error) != 0 ||
	    (options->path != NULL && options->mode != MODE_COUNTERS &&
	     stream_open(&session.stream, options->path, window, error) != 0)) {
		sampling_settle(engine);
		return -1;
	}
	if (session.shortfall.code != 0 &&
	    options->interval_ns < kernel_tick_ns())
		report_warn(
			&window->report,
			"the kernel gives a sample only every %g ms here, "
			"because %s; the intervals between count as overruns",
			(double)kernel_tick_ns() / NS_PER_MS,
			session.shortfall.message);
	return 0;
}

static int
open_sources(const struct start_options *options, struct window *window,
	     struct error *error)
{
	if (sources_prepare(window, error) != 0)
		return -1;
	if (options->origin == ORIGIN_HEAP) {
		window->report.measure = MEASURE_LIVE;
		session.samples_heap = sources_start_heap(window, error) == 0;
		return session.samples_heap ? 0 : -1;
	}
	choose_engine(options->engine, &window->report);
	enum profile_engine engine = window->report.engine;
	if (options->clock == PROFILE_CLOCK_WALL && engine != ENGINE_ASYNC)
		return error_set(error, EINVAL,
				 "option 'clock' is 'wall', which needs engine "
				 "'async', not '%s'",
				 engine_names[engine]);
	return engine == ENGINE_SYSPROF
		       ? open_host_sysprof(options, window, error)
		       : open_sampling(options, window, error);
}

struct window *
session_open(const struct start_options *options, struct error *error)
{
	/* The workers look at the session only once its lock is free again. */
	if (check_may_open(options, error) != 0 ||
	    background_wake(&session.collector, error) != 0 ||
	    background_wake(&session.namer, error) != 0)
		return NULL;
	struct window *window = calloc(1, sizeof(*window));
	if (window == NULL) {
		error_out_of_memory(error);
		return NULL;
	}
	window->report = (struct report){.id = options->id,
					 .origin = options->origin,
					 .mode = options->mode,
					 .clock = options->clock,
					 .interval_ns = options->interval_ns};
	window->keep_ns = options->keep_ns;
	window->reader_count = options->origin == ORIGIN_SCRAPE;
	if (open_sources(options, window, error) != 0) {
		free(window);
		return NULL;
	}
	session.interruptions[window_kind(window)].code = 0;
	session.pass_delay_ns = 0;
	/* What was sampled before this moment is not the new window's. */
	session_collect_and_lock();
	window_open(window, session.target.cpu_clock, options->duration_ns);
	store_add_window(&session.store, window);
	pthread_mutex_unlock(&session.store.lock);
	return window;
}

static int
close_host_sysprof(struct window *window, struct error *error)
{
	struct report counters = window->report;
	struct buffer file = {0};
	int status =
		host_sysprof_stop(&session.target, &counters, &file, error);
	if (status != 0 && error->code == ETIMEDOUT)
		return -1;
	if (status == 0 && session.deferred_path != NULL)
		status = file_replace(session.deferred_path, &file, error);
	free(session.deferred_path);
	session.deferred_path = NULL;
	pthread_mutex_lock(&session.store.lock);
	window->report = counters;
	window->file = file;
	session.store.budget.used += file.capacity;
	pthread_mutex_unlock(&session.store.lock);
	return status;
}

/** Leaves the engine as it is. */
static int
close_window(struct window *window, const struct error *cause,
	     struct error *error)
{
	int status = window->report.engine == ENGINE_SYSPROF
			     ? close_host_sysprof(window, error)
			     : 0;
	if (status != 0 && error->code == ETIMEDOUT)
		return -1;
	session_collect_and_lock();
	window_update(window);
	window->report.running = false;
	if (window_kind(window) == KIND_HEAP)
		sources_freeze_heap(window);
	if (cause != NULL)
		report_warn(&window->report, "sampling ended early: %s",
			    cause->message);
	pthread_mutex_unlock(&session.store.lock);
	if (window_kind(window) == KIND_HEAP) {
		allocations_stop();
		session.samples_heap = false;
	}
	if (cause != NULL)
		session.interruptions[window_kind(window)] = *cause;
	return status;
}

static int
close_file(struct window *window, struct error *error)
{
	if (window_kind(window) != KIND_MANUAL ||
	    stream_close(&session.stream, &session.store, window, error) == 0)
		return 0;
	pthread_mutex_lock(&session.store.lock);
	report_warn(&window->report, "the file is incomplete: %s",
		    error->message);
	pthread_mutex_unlock(&session.store.lock);
	return -1;
}

int
session_close(struct window *window, struct error *error)
{
	if (window_kind(window) == KIND_HEAP)
		return close_window(window, NULL, error);
	if (session_check_engine(error) != 0)
		return -1;
	int status = close_window(window, NULL, error);
	if (window->report.running)
		return -1;
	sampling_settle(session.engine);
	/* They may be asleep for long, and should end soon. */
	struct error ignored;
	if (!session_is_sampling() &&
	    background_wake(&session.collector, &ignored) == 0)
		background_wake(&session.namer, &ignored);
	return close_file(window, error) != 0 ? -1 : status;
}

void
session_close_all(const struct error *cause)
{
	struct error ignored;
	sources_stop();
	for (;;) {
		pthread_mutex_lock(&session.store.lock);
		struct window *window = session.store.windows;
		while (window != NULL &&
		       (!window->report.running ||
			(cause != NULL && window_kind(window) == KIND_HEAP)))
			window = window->next;
		if (window != NULL)
			window->reader_count++;
		pthread_mutex_unlock(&session.store.lock);
		if (window == NULL)
			return;
		close_window(window, cause, &ignored);
		close_file(window, &ignored);
		pthread_mutex_lock(&session.store.lock);
		window->report.running = false;
		window->reader_count--;
		pthread_mutex_unlock(&session.store.lock);
	}
}

int
session_check_engine(struct error *error)
{
	if (sources_check(error) == 0)
		return 0;
	session_close_all(error);
	return -1;
}
