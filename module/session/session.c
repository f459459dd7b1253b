/* Opens and closes windows. Any thread. */
#include "session/session.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/os/file.h"
#include "session/interfaces/subject.h"
#include "session/memory_cap.h"
#include "session/store/collect.h"

struct session session = {.lock = LOCK_INITIALIZER(LOCK_SESSION),
			  .first_lock = LOCK_INITIALIZER(LOCK_FIRST_VM),
			  .task_dump_lock = LOCK_INITIALIZER(LOCK_TASK_DUMP)};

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
	lock_create(&session.task_dump_lock, LOCK_TASK_DUMP);
	lock_create(&session.first_lock, LOCK_FIRST_VM);
	vms_after_fork();
	store_create(&session.store, 0);
	KINDS_CALL(after_fork);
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

/** What only the first VM has needs code of ours on its thread. */
static int
check_may_open(const struct window *added, struct error *error)
{
	if (subject->check(window_covers_all_vms(added) ? ABILITY_SAMPLE_TIME
							: ABILITY_CALL_VM,
			   &session.sampler.target, error) != 0)
		return -1;
	enum profile_kind kind = window_kind(added);
	int running = 0, running_max = kinds[kind]->running_max;
	store_lock(&session.store);
	for (const struct window *window = session.store.windows;
	     window != NULL; window = window->next)
		running += window->report.running &&
			   window_kind(window) == kind && !window->is_private &&
			   !added->is_private;
	store_unlock(&session.store);
	if (running < MAX(running_max, 1))
		return 0;
	return running_max > 1
		       ? error_set(error, EAGAIN,
				   "%d scrapes are running, which is the limit",
				   running)
		       : error_set(error, EALREADY, "%s is running already",
				   kind_name(kind));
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

static bool
is_of_time(const struct window *window)
{
	return (window->sources & SOURCE_BIT(SOURCE_CPU)) != 0;
}

/**
 * A group's start gives way to the application's. So does a diagnosis, where
 * the sources are the kind's own and serve one window.
 */
static int
end_in_the_way(const struct window *added, bool resumes, struct error *error)
{
	store_lock(&session.store);
	struct window *running =
		store_running_window(&session.store, window_kind(added));
	bool gives_way =
		running != NULL && !added->is_private &&
		(running->is_private ? !is_of_time(added)
				     : running->is_adopted &&
					       !added->is_adopted && !resumes);
	store_unlock(&session.store);
	return gives_way ? session_close(running, error) : 0;
}

static void
configure(struct window *window, const struct start_options *options)
{
	window->sources = kind_sources(window_kind(window), options->clock);
	window->keep_ns = options->keep_ns;
	window->is_private = options->is_private;
	window->is_adopted = options->is_adopted;
	window->reader_count += options->is_private;
	if (kind_of(window)->configure != NULL)
		kind_of(window)->configure(window, options);
}

/** Rows by time count in the window's interval, and on its clock. */
static bool
can_reopen(const struct window *stopped, const struct report *wanted)
{
	return kind_of(stopped)->add != NULL ||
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
	configure(stopped, options);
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
	struct window *stopped = NULL;
	/* What was dropped before this moment is not the new window's. */
	session_lock_store();
	store_collect_some(store);
	if (options->resumes) {
		store_collect(store);
		stopped = store_latest_window(store, window_kind(window));
	}
	if (stopped != NULL && can_reopen(stopped, &window->report)) {
		reopen(stopped, &window->report, options);
		free(window);
		window = stopped;
	} else {
		window_open(window, session.sampler.target.cpu_clock,
			    options->duration_ns);
		store_add_window(store, window);
		if (window->keep_ns != 0)
			link_histories(window, stopped, options);
	}
	store_unlock(store);
	return window;
}

static int
prepare(struct window *window, const struct start_options *options,
	struct error *error)
{
	configure(window, options);
	/* The collector looks at the session only once its lock is free. */
	if (end_in_the_way(window, options->resumes, error) != 0 ||
	    check_may_open(window, error) != 0 ||
	    (is_of_time(window) &&
	     subject->choose_engine(&session.sampler, options->engine,
				    &window->report, error) != 0) ||
	    memory_cap_apply(&session.store, error) != 0 ||
	    session_wake(error) != 0)
		return -1;
	return start_sampling(
		window, options->mode != MODE_COUNTERS ? options->path : NULL,
		error);
}

int
settings_text_write(const json_t *given, struct settings_text *settings,
		    struct error *error)
{
	size_t room = sizeof(settings->text) - 1,
	       size = given != NULL ? json_dumpb(given, settings->text, room, 0)
				    : 1;
	if (size > room)
		return error_set(error, EINVAL,
				 "the options take more than %zu bytes", room);
	return size == 0 ? error_out_of_memory(error) : 0;
}

struct window *
session_open(const struct start_options *options, struct error *error)
{
	enum profile_kind kind = kind_of_origin(options->origin);
	struct window *window = window_new(
		&(struct report){options->id, options->origin, .running = true,
				 .mode = options->mode, .clock = options->clock,
				 .interval_ns = options->interval_ns});
	struct settings_text settings = {0};
	if (window == NULL) {
		error_out_of_memory(error);
		return NULL;
	}
	if ((kinds[kind]->resumes &&
	     settings_text_write(options->given, &settings, error) != 0) ||
	    prepare(window, options, error) != 0) {
		free(window);
		return NULL;
	}
	if (!options->is_private) {
		session.interruptions[kind].code = 0;
		session.settings[kind] = settings;
	}
	store_list_threads(&session.store);
	return enter_store(window, options);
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
	store_collect_some(store);
	if (kinds[kind]->close != NULL)
		kinds[kind]->close(store, window);
	store_end_window(store, window);
	if (cause == NULL && kinds[kind]->running_max > 1 &&
	    clock_ns(CLOCK_MONOTONIC) < window->deadline_ns)
		report_warn(
			&window->report,
			"cut short: the client or the server ended it "
			"before the %lld ms that were asked for",
			(long long)((window->deadline_ns - window->opened_ns) /
				    NS_PER_MS));
	if (cause != NULL)
		report_warn(&window->report, "sampling ended early: %s",
			    cause->message);
	store_unlock(store);
	if (cause != NULL && !window->is_private)
		session.interruptions[kind] = *cause;
	if (kinds[kind]->closed != NULL)
		kinds[kind]->closed();
}

int
session_close(struct window *window, struct error *error)
{
	if (is_of_time(window) && session_check_sources(error) != 0)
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
