/* Cuts the history into segments, on the worker. */
#include "control/recording.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "archive/tidying.h"
#include "base/json_text.h"
#include "os/futex.h"
#include "os/worker.h"
#include "store/collect.h"
#include "store/export.h"
#include "store/history.h"
#include "store/memory_series.h"
#include "store/request_list.h"
#include "store/slow_requests.h"

/** A kill loses at most this, and the time that a write takes. */
#define LOSS_MAX_NS (4800 * NS_PER_MS)
/** A sample takes a moment to reach its ring. */
#define MARGIN_NS (200 * NS_PER_MS)
#define EXIT_TIMEOUT_NS (3 * NS_PER_SECOND)
#define TIDY_PERIOD_NS (120 * NS_PER_SECOND)
/** With a directory, that is where older samples are. */
#define MEMORY_KEEP_NS (3600 * NS_PER_SECOND)

enum { SMALL_BYTES = 16 << 20 };

struct recording {
	struct job job;
	struct window *history;
	char directory[PATH_MAX];
	struct archive_limits limits;
	uint32_t run;
	/** On CLOCK_MONOTONIC, which the history's rows follow. */
	int64_t written_ns, tidy_at_ns;
	/** The file of slow requests, and the state of their window in it. */
	struct segment requests;
	uint64_t requests_version;
};

/** Of the latest history. Under the store's lock. */
static struct {
	char directory[PATH_MAX];
	uint32_t run;
	struct archive_limits limits;
	struct recording *running;
	/** Of one that is adopted; 0 is no bound. */
	int64_t from_ns, to_ns;
} latest;

static struct store *store;
static _Atomic uint32_t unfinished_count;

void
recording_init(struct store *session_store)
{
	store = session_store;
}

static void
release(struct window *window)
{
	store_lock(store);
	window->reader_count--;
	store_unlock(store);
}

static void
warn(const char *what, const struct error *cause)
{
	store_lock(store);
	struct window *history = store_latest_window(store, KIND_HISTORY);
	/* A message would name a new file each time, and fill the list. */
	if (history != NULL)
		report_warn(&history->report, "%s: %s", what,
			    strerror(cause->code));
	store_unlock(store);
}

/** Makes the directory again if it has been removed. */
static bool
save(struct recording *recording, const char *directory,
     const struct segment *segment, struct profile *profile, json_t *notes)
{
	struct error error = {.code = ENOENT};
	if (mkdir(recording->directory, S_IRWXU) == 0)
		warn("the history's directory was lost, and has been made "
		     "again",
		     &error);
	if (directory != recording->directory)
		mkdir(directory, S_IRWXU);
	profile->report.running = false;
	profile->report.warning_count = 0;
	bool is_written =
		segment_write(directory, segment, profile, notes, &error) == 0;
	if (!is_written)
		warn("a segment of the history could not be written", &error);
	return is_written;
}

static void
save_span(struct recording *recording, int64_t from_ns, int64_t to_ns)
{
	struct profile profile;
	struct error error;
	profile_create(&profile);
	if (store_export_span(store, recording->history, from_ns, to_ns,
			      &profile, &error) == 0) {
		const struct report *report = &profile.report;
		int64_t end_ns =
			report->started_ns + report->duration_ns + NS_PER_MS;
		struct segment segment = {
			report->started_ns,
			to_ns != 0 ? to_ns : end_ns - end_ns % NS_PER_MS,
			getpid(), .run = recording->run};
		save(recording, recording->directory, &segment, &profile,
		     json_with(json_object(), "memory",
			       memory_series_points(store, segment.from_ns,
						    segment.to_ns)));
	} else if (error.code != ENOENT) {
		warn("a segment of the history could not be made", &error);
	}
	profile_destroy(&profile);
}

/** Changes whenever the list of slow requests may have. */
static uint64_t
requests_version(const struct window *window)
{
	uint64_t version = window->report.id;
	for (uint32_t number = 1; number <= window->requests.entries.count;
	     number++) {
		const struct request_entry *entry =
			request_entry(window, number);
		if (request_is_listed(window, entry))
			version += hash_mix(
				hash_mix(entry->serial, entry->ended_ns),
				entry->ended_ns >=
					requests_horizon(store, window));
	}
	return version;
}

/** All of them each time, so that one which hangs is there after a kill. */
static void
save_requests(struct recording *recording)
{

	store_lock(store);
	store_collect(store);
	struct window *window = store_latest_window(store, KIND_REQUESTS);
	uint64_t version = window != NULL && window->requests.slow_count > 0
				   ? requests_version(window)
				   : recording->requests_version;
	if (version == recording->requests_version) {
		store_unlock(store);
		return;
	}
	window->reader_count++;
	json_t *notes = json_with(json_object(), "requests",
				  requests_to_json(store, window));
	store_unlock(store);
	struct profile profile;
	struct error error;
	char directory[PATH_MAX + sizeof(REQUESTS_DIRECTORY)];
	snprintf(directory, sizeof(directory), "%s" REQUESTS_DIRECTORY,
		 recording->directory);
	profile_create(&profile);
	profile.failed |= store_export_requests(store, window, REQUESTS_TAGGED,
						&profile, &error) != 0;
	release(window);
	struct segment before = recording->requests,
		       *segment = &recording->requests;
	segment->to_ns = MAX(clock_ns(CLOCK_REALTIME) / NS_PER_MS * NS_PER_MS,
			     before.to_ns + NS_PER_MS);
	if (save(recording, directory, segment, &profile, notes)) {
		segment_remove(directory, &before);
		recording->requests_version = version;
	}
	profile_destroy(&profile);
}

/** A job of its own, since it is long and may wait. */
static void
tidy(void *unused)
{
	(void)unused;
	char directory[PATH_MAX];
	struct error error;
	store_lock(store);
	memcpy(directory, latest.directory, sizeof(directory));
	struct archive_limits limits = latest.limits;
	store_unlock(store);
	if (limits.keep_ns != 0 &&
	    archive_tidy(directory, limits, clock_ns(CLOCK_REALTIME), &error) !=
		    0)
		warn("old segments of the history could not be merged", &error);
}

static void
tidy_if_due(struct recording *recording)
{
	static struct job job = {JOB_EXPORT, .run = tidy};
	struct error ignored;
	/* Small limits would be passed by far between two rounds. */
	int64_t period_ns =
		recording->limits.max_bytes < SMALL_BYTES
			? 0
			: MIN(TIDY_PERIOD_NS, recording->limits.keep_ns / 8);
	if (clock_ns(CLOCK_MONOTONIC) < recording->tidy_at_ns)
		return;
	recording->tidy_at_ns = deadline_in(period_ns);
	worker_submit(&job, 0, &ignored);
}

/** No more samples come with an earlier time, which is rounded down. */
static int64_t
lag_ns(const struct window *history)
{
	return history_step_ms(history) * NS_PER_MS + MARGIN_NS;
}

static void
record(void *argument)
{
	struct recording *recording = argument;
	struct window *history = recording->history;
	struct error ignored;
	store_lock(store);
	window_update(history);
	bool is_last = latest.running != recording;
	/* An end that came meanwhile has queued this job once more. */
	if (is_last)
		worker_cancel(&recording->job);
	int64_t to_unix_ns = history->report.started_ns - history->opened_ns,
		settled_ns = history->report.duration_ns - lag_ns(history),
		end_ns =
			history->opened_ns + settled_ns / NS_PER_MS * NS_PER_MS;
	store_unlock(store);
	if (is_last || end_ns > recording->written_ns) {
		save_span(recording, recording->written_ns + to_unix_ns,
			  is_last ? 0 : end_ns + to_unix_ns);
		recording->written_ns = end_ns;
	}
	save_requests(recording);
	if (!is_last) {
		tidy_if_due(recording);
		worker_submit(&recording->job, LOSS_MAX_NS - lag_ns(history),
			      &ignored);
		return;
	}
	release(history);
	free(recording);
	unfinished_count--;
	futex_wake(&unfinished_count);
}

struct recording *
recording_new(const struct start_options *options, struct error *error)
{
	struct recording *recording = calloc(1, sizeof(*recording));
	if (recording == NULL) {
		error_out_of_memory(error);
		return NULL;
	}
	char inside[PATH_MAX];
	snprintf(inside, sizeof(inside), "%s/.", options->directory);
	/* The host may change its working directory. */
	if ((mkdir(options->directory, S_IRWXU) != 0 && errno != EEXIST) ||
	    realpath(inside, recording->directory) == NULL ||
	    eaccess(recording->directory, R_OK | W_OK | X_OK) != 0) {
		error_from_errno(error, "option 'dir': %s", options->directory);
		free(recording);
		return NULL;
	}
	recording->job = (struct job){JOB_DISK, record, .argument = recording};
	recording->limits =
		(struct archive_limits){options->keep_ns, options->max_bytes};
	recording->run = hash_mix(getpid(), clock_ns(CLOCK_REALTIME));
	return recording;
}

void
recording_delete(struct recording *recording)
{
	free(recording);
}

void
recording_start(struct recording *recording, struct window *history)
{
	struct error ignored;
	store_lock(store);
	latest.directory[0] = '\0';
	latest.running = recording;
	if (recording != NULL) {
		memcpy(latest.directory, recording->directory,
		       sizeof(latest.directory));
		latest.run = recording->run;
		latest.limits = recording->limits;
		history->reader_count++;
		history->is_archived = true;
		history->keep_ns = MIN(history->keep_ns, MEMORY_KEEP_NS);
		recording->history = history;
		recording->written_ns = history->opened_ns;
		recording->requests = (struct segment){
			history->report.started_ns, .pid = getpid(),
			.run = recording->run};
		unfinished_count++;
		worker_submit(&recording->job, LOSS_MAX_NS - lag_ns(history),
			      &ignored);
	}
	store_unlock(store);
}

void
recording_end(void)
{
	struct error ignored;
	store_lock(store);
	if (latest.running != NULL)
		worker_submit(&latest.running->job, 0, &ignored);
	latest.running = NULL;
	store_unlock(store);
}

bool
recording_is_unfinished(void)
{
	return unfinished_count != 0;
}

void
recording_wait(void)
{
	int64_t deadline = deadline_in(EXIT_TIMEOUT_NS);
	for (uint32_t count;
	     (count = unfinished_count) != 0 &&
	     futex_wait_while(&unfinished_count, count, deadline);)
		continue;
}

void
recording_adopt(const char *directory, int64_t from_ns, int64_t to_ns)
{
	store_lock(store);
	latest.from_ns = from_ns;
	latest.to_ns = to_ns;
	snprintf(latest.directory, sizeof(latest.directory), "%s", directory);
	store_unlock(store);
}

bool
recording_select(const struct query *query, enum profile_kind kind,
		 struct disk_query *disk)
{
	store_lock(store);
	bool has_directory =
		latest.directory[0] != '\0' && !query->is_memory_only;
	snprintf(disk->directory, sizeof(disk->directory), "%.*s%s",
		 ARCHIVE_PATH_MAX, latest.directory,
		 kind == KIND_REQUESTS ? REQUESTS_DIRECTORY : "");
	int64_t oldest_ns = latest.limits.keep_ns != 0
				    ? clock_ns(CLOCK_REALTIME) -
					      latest.limits.keep_ns
				    : latest.from_ns,
		end_ns = latest.to_ns != 0 ? latest.to_ns : INT64_MAX;
	disk->selection = (struct selection){
		disk->directory,
		MAX(query->from_ns, oldest_ns),
		query->to_ns != 0 ? MIN(query->to_ns, end_ns) : end_ns,
		query->is_own_only,
		query->other_members,
		.own_run = latest.run};
	store_unlock(store);
	return has_directory;
}

void
recording_after_fork(void)
{
	memset(&latest, 0, sizeof(latest));
	unfinished_count = 0;
}
