/* Starts, stops and exports profiles for the front ends. Any thread. */
#include "control/profiler.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/json_text.h"
#include "control/host_sysprof.h"
#include "control/session.h"

int
profiler_start(const struct start_options *options, struct report *report,
	       struct error *error)
{
	pthread_mutex_lock(&session.lock);
	struct window *window = session_open(options, error);
	if (window != NULL) {
		pthread_mutex_lock(&session.store.lock);
		window_report(window, report);
		pthread_mutex_unlock(&session.store.lock);
	}
	pthread_mutex_unlock(&session.lock);
	return window != NULL ? 0 : -1;
}

/** Keeps the window in the store until session_release(). */
static struct window *
acquire(uint32_t id, struct report *report, struct error *error)
{
	session_collect_and_lock();
	struct window *window = store_find_window(&session.store, id);
	if (window != NULL) {
		window->reader_count++;
		window_report(window, report);
	} else if (id == PROFILE_LATEST) {
		error_set(error, ENOENT,
			  "there is no profile yet; start one first");
	} else {
		error_set(error, ENOENT, "no profile with id %u is kept", id);
	}
	pthread_mutex_unlock(&session.store.lock);
	return window;
}

static int
not_running(struct error *error)
{
	if (session.interruption.code == 0)
		return error_set(error, ESRCH, "profiler is not running");
	return error_set(error, ESRCH, "profiler is not running: %s",
			 session.interruption.message);
}

int
profiler_stop(uint32_t id, struct report *report, struct error *error)
{
	pthread_mutex_lock(&session.lock);
	struct window *window = acquire(id, report, error);
	int status = -1;
	if (window != NULL && report->running) {
		status = session_close(window, error);
		pthread_mutex_lock(&session.store.lock);
		window_report(window, report);
		pthread_mutex_unlock(&session.store.lock);
	} else if (window != NULL || id == PROFILE_LATEST) {
		not_running(error);
	}
	session_release(window);
	pthread_mutex_unlock(&session.lock);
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
profiler_report(uint32_t id, struct report *report, struct error *error)
{
	struct window *window = acquire(id, report, error);
	if (window == NULL) {
		idle_report(report);
		return id == PROFILE_LATEST ? 0 : -1;
	}
	session_release(window);
	return 0;
}

json_t *
profiler_list(void)
{
	json_t *list = json_array();
	session_collect_and_lock();
	for (struct window *window = session.store.windows; window != NULL;
	     window = window->next) {
		struct report report;
		window_report(window, &report);
		list = json_with_item(list, report_to_json(&report));
	}
	pthread_mutex_unlock(&session.store.lock);
	return list;
}

/** The profile has the window's report already. */
static int
snapshot(struct window *window, struct profile *profile, struct error *error)
{
	struct window_mark start = {0};
	if (profile->report.engine != ENGINE_SYSPROF)
		store_snapshot(&session.store, window, &start, profile);
	else if (!profile->report.running &&
		 host_sysprof_read(&window->host_file, profile, error) != 0)
		return -1;
	return profile->failed ? error_out_of_memory(error) : 0;
}

int
profiler_snapshot(uint32_t id, struct profile *profile, struct error *error)
{
	struct window *window = acquire(id, &profile->report, error);
	int status = window != NULL ? snapshot(window, profile, error) : -1;
	session_release(window);
	return status;
}

int
profiler_export(uint32_t id, const struct format *format, struct buffer *out,
		struct report *report, struct error *error)
{
	struct profile profile;
	profile_create(&profile);
	struct window *window = acquire(id, &profile.report, error);
	if (window == NULL)
		return -1;
	int status;
	if (!profile.report.running && window->host_file.size > 0 &&
	    strcmp(format->name, "sysprof") == 0) {
		buffer_append(out, window->host_file.data,
			      window->host_file.size);
		status = out->failed ? error_out_of_memory(error) : 0;
	} else {
		status = snapshot(window, &profile, error) != 0
				 ? -1
				 : format_write(format, &profile, out, error);
	}
	session_release(window);
	*report = profile.report;
	profile_destroy(&profile);
	return status;
}
