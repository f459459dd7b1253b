/* Cuts the history into segments, on a thread for each recording. */
#include "sources/history/recording.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analysis/archive/gaps.h"
#include "analysis/archive/tidying.h"
#include "analysis/profile/memory_figures.h"
#include "base/json_text.h"
#include "base/os/futex.h"
#include "base/os/io_thread.h"
#include "base/os/random.h"
#include "session/profiler.h"
#include "session/session.h"
#include "session/store/collect.h"
#include "session/store/export.h"
#include "sources/history/memory_series.h"
#include "sources/requests/rows/request_list.h"
#include "sources/requests/rows/slow_requests.h"

/** A kill loses at most this, and the time that a write takes. */
#define LOSS_MAX_NS (4800 * NS_PER_MS)
/** A sample takes a moment to reach its ring. */
#define MARGIN_NS (200 * NS_PER_MS)
/** What is overdue is written in parts, to need little memory. */
#define SPAN_MAX_NS (30 * NS_PER_SECOND)
#define START_TIMEOUT_NS NS_PER_SECOND
#define EXIT_TIMEOUT_NS (3 * NS_PER_SECOND)
/** A history that has been replaced holds on to its memory for so long. */
#define REPLACED_RETRY_NS (300 * NS_PER_SECOND)
#define TIDY_PERIOD_NS (120 * NS_PER_SECOND)
/** With a directory, that is where older samples are. */
#define MEMORY_KEEP_NS (3600 * NS_PER_SECOND)

enum { SMALL_BYTES = 16 << 20, UNFINISHED_MAX = 64, HANDED_POINTS_MAX = 60 };

/** Has a thread of its own, since a merge is long. */
struct tidier {
	struct io_thread io;
	struct archive_limits limits;
	struct segment own;
};

/** Its times are steady: see window_steady_ns(). */
struct recording {
	struct io_thread io;
	struct archive_limits limits;
	/** The start has not waited for the directory. */
	bool is_late;
	/* Under the store's lock. */
	struct window *history;
	/** Once the directory has been seen: its path, and its shift. */
	bool is_prepared;
	char directory[PATH_MAX];
	int64_t shift_ns;
	/** 0 while it runs. */
	int64_t end_ns;
	/** Then the count of recording_wait()'s calls. */
	uint32_t wait_count;
	/* The rest is the thread's, once it has been started. */
	struct error failure;
	bool has_made_directory;
	int64_t began_ns, pause_ns, written_ns;
	/** The mark of what is overdue, if it `is_lost`. */
	struct segment overdue;
	/** The file of slow requests, and the state of their window in it. */
	struct segment requests;
	uint64_t requests_version;
	struct tidier *tidier;
	/** On CLOCK_MONOTONIC. */
	int64_t tidy_at_ns;
};

/** Of the latest history. Under the store's lock. */
static struct {
	char directory[PATH_MAX];
	struct archive_limits limits;
	struct recording *running;
	/** Of one that is adopted; 0 is no bound. */
	int64_t from_ns, to_ns;
} latest;

static struct store *const store = &session.store;
/** Recordings sleep on `changes`, and look at `wait_count` when they wake. */
static _Atomic uint32_t unfinished_count, changes, wait_count;
/** A host may end in several stages, which share one wait. 0 before it. */
static _Atomic int64_t wait_deadline;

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

/** Its run up to now. Under the store's lock. */
static struct segment
run_of(struct window *history)
{
	window_follow_clock(history);
	int64_t stepped_ns = history->report.stepped_ns,
		now = window_steady_ns(history, clock_ns(CLOCK_MONOTONIC)),
		shift_ns = stepped_ns - history->run.lead_ns;
	return (struct segment){history->run.began_ns + stepped_ns,
				whole_ms(now) + stepped_ns,
				getpid(),
				history->run.number,
				.shift_ns = shift_ns,
				.written_shift_ns = shift_ns};
}

static struct segment
own_run(const struct recording *recording)
{
	store_lock(store);
	struct segment run = run_of(recording->history);
	store_unlock(store);
	return run;
}

/** By the wall clock of a report that has this `stepped_ns`. */
static struct segment
segment_of(const struct recording *recording, int64_t from_ns, int64_t to_ns,
	   int64_t stepped_ns)
{
	struct segment segment = own_run(recording);
	segment.from_ns = from_ns + stepped_ns;
	segment.to_ns = to_ns + stepped_ns;
	segment.shift_ns = segment.written_shift_ns =
		stepped_ns - recording->history->run.lead_ns;
	return segment;
}

/** Follows both its start and its preparation. Under the store's lock. */
static void
join_directory(struct recording *recording)
{
	struct window *history = recording->history;
	if (latest.running == recording)
		memcpy(latest.directory,
		       recording->is_prepared ? recording->directory
					      : recording->io.path,
		       sizeof(latest.directory));
	if (history == NULL || !recording->is_prepared || history->run.has_lead)
		return;
	window_follow_clock(history);
	history->run.lead_ns = history->report.stepped_ns - recording->shift_ns;
	history->run.has_lead = true;
}

static void
prepare(void *argument)
{
	struct recording *recording = argument;
	char inside[PATH_MAX + 2], directory[PATH_MAX] = "";
	snprintf(inside, sizeof(inside), "%s/.", recording->io.path);
	recording->has_made_directory = mkdir(recording->io.path, S_IRWXU) == 0;
	if ((!recording->has_made_directory && errno != EEXIST) ||
	    realpath(inside, directory) == NULL ||
	    eaccess(directory, R_OK | W_OK | X_OK) != 0) {
		recording->failure.code = errno;
		return;
	}
	struct segments segments;
	struct error ignored;
	segments_list(&segments, directory, NULL, &ignored);
	store_lock(store);
	memcpy(recording->directory, directory, sizeof(directory));
	recording->shift_ns =
		segments_next_shift(&segments, clock_ns(CLOCK_REALTIME));
	recording->is_prepared = true;
	join_directory(recording);
	store_unlock(store);
	segments_destroy(&segments);
}

/** Makes the directory again if it has been removed. */
static void
before_write(const struct recording *recording, struct profile *profile)
{
	if (mkdir(recording->directory, S_IRWXU) == 0)
		warn("the history's directory was lost, and has been made "
		     "again",
		     &(struct error){.code = ENOENT});
	profile->report.running = false;
	profile->report.warning_count = 0;
}

static bool
check_write(int status, const struct error *error)
{
	if (status != 0)
		warn("a segment of the history could not be written", error);
	return status == 0;
}

static bool
save_exported(const struct recording *recording, struct profile *profile,
	      int64_t to_ns)
{
	int64_t stepped_ns = profile->report.stepped_ns,
		from_ns = profile->report.started_ns - stepped_ns;
	struct segment segment =
		segment_of(recording, from_ns, to_ns, stepped_ns);
	json_t *notes =
		json_with(json_object(), NOTE_MEMORY,
			  memory_series_points(stepped_ns, segment.from_ns,
					       segment.to_ns));
	profile->notes = gap_add_notes(
		notes, from_ns - recording->history->run.began_ns,
		from_ns == recording->began_ns ? recording->pause_ns : 0);
	struct error error;
	before_write(recording, profile);
	return check_write(segment_write(recording->directory, &segment,
					 profile, false, &error),
			   &error);
}

/** False if it is to be tried again. */
static bool
save_span(const struct recording *recording, int64_t to_ns)
{
	struct history_span span = {recording->written_ns, to_ns,
				    .is_steady = true};
	struct profile profile;
	struct error error;
	profile_create(&profile);
	int status = store_export_span(store, recording->history, span,
				       &profile, &error);
	/* The next segment shows what the memory has forgotten as a gap. */
	bool is_done = status == 0 ? save_exported(recording, &profile, to_ns)
				   : error.code == ENOENT;
	if (status != 0 && !is_done)
		warn("a segment of the history could not be made", &error);
	profile_destroy(&profile);
	return is_done;
}

/** Should the process end before it has caught up, a mark tells of the loss. */
static bool
save_up_to(struct recording *recording, int64_t end_ns)
{
	while (recording->written_ns < end_ns) {
		int64_t to_ns =
			MIN(end_ns, recording->written_ns + SPAN_MAX_NS);
		if (!save_span(recording, to_ns))
			break;
		recording->written_ns = to_ns;
	}
	if (recording->overdue.is_lost)
		segment_remove(recording->directory, &recording->overdue);
	recording->overdue.is_lost = false;
	if (recording->written_ns >= end_ns)
		return true;
	recording->overdue = segment_of(
		recording, recording->written_ns, end_ns,
		own_run(recording).shift_ns + recording->history->run.lead_ns);
	recording->overdue.is_lost = true;
	segment_mark_lost(recording->directory, &recording->overdue);
	return false;
}

/** Changes whenever the list of slow requests may have. */
static uint64_t
requests_version(const struct window *window)
{
	uint64_t version = window->report.id;
	for (uint32_t number = 1; number <= request_log(window)->entries.count;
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

/** Fills a new profile and its notes. Unlocks the store. */
static void
export_requests(struct window *window, struct profile *profile)
{
	struct error ignored;
	window->reader_count++;
	profile->notes = json_with(json_object(), NOTE_REQUESTS,
				   requests_to_json(store, window));
	store_unlock(store);
	profile->failed |= store_export_requests(store, window, REQUESTS_TAGGED,
						 profile, &ignored) != 0;
	session_release(window);
}

/** All of them each time, so that one which hangs is there after a kill. */
static bool
save_requests(struct recording *recording)
{
	store_lock(store);
	store_collect(store);
	struct window *window = store_latest_window(store, KIND_REQUESTS);
	uint64_t version = window != NULL && request_log(window)->slow_count > 0
				   ? requests_version(window)
				   : recording->requests_version;
	if (version == recording->requests_version) {
		store_unlock(store);
		return true;
	}
	struct profile profile;
	struct error error;
	char directory[PATH_MAX + sizeof(REQUESTS_DIRECTORY)];
	snprintf(directory, sizeof(directory), "%s" REQUESTS_DIRECTORY,
		 recording->directory);
	profile_create(&profile);
	export_requests(window, &profile);
	struct segment *before = &recording->requests,
		       segment = own_run(recording);
	segment.to_ns =
		MAX(segment.to_ns,
		    segment_steady_to(before) + segment.shift_ns + NS_PER_MS);
	before_write(recording, &profile);
	mkdir(directory, S_IRWXU);
	bool is_written = check_write(
		segment_write(directory, &segment, &profile, true, &error),
		&error);
	if (is_written) {
		segment_remove(directory, before);
		*before = segment;
		recording->requests_version = version;
	}
	profile_destroy(&profile);
	return is_written;
}

static void
tidy(void *argument)
{
	struct tidier *tidier = argument;
	struct error error;
	io_end();
	if (archive_tidy(tidier->io.path, tidier->limits, &tidier->own,
			 &error) != 0)
		warn("old segments of the history could not be merged", &error);
}

static void
tidy_if_due(struct recording *recording)
{
	struct error error;
	/* Small limits would be passed by far between two rounds. */
	int64_t period_ns =
		recording->limits.max_bytes < SMALL_BYTES
			? 0
			: MIN(TIDY_PERIOD_NS, recording->limits.keep_ns / 8);
	if (clock_ns(CLOCK_MONOTONIC) < recording->tidy_at_ns)
		return;
	if (recording->tidier == NULL)
		recording->tidier =
			io_thread_new(sizeof(struct tidier),
				      recording->directory, NULL, &error);
	struct tidier *tidier = recording->tidier;
	if (tidier == NULL)
		warn("old segments of the history could not be merged", &error);
	if (tidier == NULL || tidier->io.unfinished_count != 0)
		return;
	recording->tidy_at_ns = deadline_in(period_ns);
	tidier->io.is_bounded = true;
	tidier->limits = recording->limits;
	tidier->own = own_run(recording);
	io_thread_post(&tidier->io, tidy);
}

/** No more samples come with an earlier time, which is rounded down. */
static int64_t
lag_ns(const struct window *history)
{
	return history_step_ms(history) * NS_PER_MS + MARGIN_NS;
}

/** Up to when its samples are complete. Under the store's lock. */
static int64_t
settled_ns(const struct window *history)
{
	return whole_ms(window_steady_ns(history, clock_ns(CLOCK_MONOTONIC) -
							  lag_ns(history)));
}

/** Returns whether all up to that time is in the directory. */
static bool
save(struct recording *recording, int64_t end_ns)
{
	if (!recording->is_prepared)
		prepare(recording);
	io_end();
	if (!check_write(recording->is_prepared ? 0 : -1, &recording->failure))
		return false;
	bool has_samples = save_up_to(recording, end_ns);
	return save_requests(recording) && has_samples;
}

/** Whether an ended one may try again later. Under the store's lock. */
static bool
may_retry(const struct recording *recording)
{
	const struct window *history = recording->history;
	int64_t now = window_steady_ns(history, clock_ns(CLOCK_MONOTONIC));
	return recording->wait_count == wait_count &&
	       (history == store_latest_window(store, KIND_HISTORY) ||
		(now < recording->end_ns + REPLACED_RETRY_NS &&
		 unfinished_count < UNFINISHED_MAX / 2));
}

static void
record(void *argument)
{
	struct recording *recording = argument;
	struct window *history = recording->history;
	if (!recording->is_prepared)
		prepare(recording);
	io_end();
	int64_t period_ns = LOSS_MAX_NS - lag_ns(history),
		due_ns = deadline_in(period_ns);
	for (bool has_tried_end = false, is_done = false; !is_done;) {
		uint32_t seen = changes;
		store_lock(store);
		bool has_ended = recording->end_ns != 0,
		     is_last = has_ended && !may_retry(recording);
		int64_t end_ns =
			has_ended ? recording->end_ns : settled_ns(history);
		store_unlock(store);
		if (!is_last && has_ended == has_tried_end &&
		    clock_ns(CLOCK_MONOTONIC) < due_ns) {
			futex_wait_while(&changes, seen, due_ns);
			continue;
		}
		is_done = (save(recording, end_ns) && has_ended) || is_last;
		has_tried_end = has_ended;
		if (!has_ended && recording->is_prepared)
			tidy_if_due(recording);
		due_ns = deadline_in(period_ns);
	}
	session_release(history);
}

static void
wake_all(void)
{
	changes++;
	futex_wake(&changes);
}

static void
recording_destroy(void *argument)
{
	struct recording *recording = argument;
	if (recording->history == NULL && recording->has_made_directory)
		rmdir(recording->io.path);
	if (recording->tidier != NULL)
		io_thread_release(&recording->tidier->io);
	unfinished_count--;
	futex_wake(&unfinished_count);
}

struct recording *
recording_new(const struct start_options *options, struct error *error)
{
	if (unfinished_count >= UNFINISHED_MAX) {
		error_set(error, EAGAIN,
			  "option 'dir': %d earlier histories are still "
			  "waiting for their disks",
			  UNFINISHED_MAX);
		return NULL;
	}
	/* The host may change its working directory. */
	char base[PATH_MAX] = "", path[2 * PATH_MAX];
	bool is_relative =
		options->directory[0] != '/' && options->directory[0] != '\0';
	if (is_relative && getcwd(base, sizeof(base)) == NULL) {
		error_from_errno(error, "option 'dir': %s", options->directory);
		return NULL;
	}
	snprintf(path, sizeof(path), "%s%s%s", base, is_relative ? "/" : "",
		 options->directory);
	struct recording *recording = io_thread_new(sizeof(*recording), path,
						    recording_destroy, error);
	if (recording == NULL)
		return NULL;
	unfinished_count++;
	recording->limits = (struct archive_limits){
		options->keep_ns, .max_bytes = options->max_bytes};
	/* Checked at the first start; the server's thread must not wait. */
	if (options->resumes)
		return recording;
	io_thread_post(&recording->io, prepare);
	recording->is_late =
		io_thread_wait(&recording->io, START_TIMEOUT_NS, error) != 0;
	if (recording->is_late || recording->is_prepared)
		return recording;
	errno = recording->failure.code;
	error_from_errno(error, "option 'dir': %s", options->directory);
	recording_delete(recording);
	return NULL;
}

void
recording_delete(struct recording *recording)
{
	if (recording != NULL)
		io_thread_release(&recording->io);
}

/** Under the store's lock. */
static void
begin(struct recording *recording, struct window *history)
{
	history->reader_count++;
	history->is_archived = true;
	history->keep_ns = MIN(history->keep_ns, MEMORY_KEEP_NS);
	int64_t stopped_ns = history->run.stopped_ns,
		opened_ns = window_steady_ns(history, history->opened_ns);
	recording->history = history;
	recording->began_ns = recording->written_ns =
		stopped_ns != 0 ? MAX(stopped_ns, settled_ns(history))
				: opened_ns;
	if (history->run.number == 0) {
		history->run.number = random_number() % UINT32_MAX + 1;
		history->run.began_ns = recording->began_ns;
	} else {
		recording->pause_ns = recording->began_ns - stopped_ns;
	}
	if (recording->is_late)
		report_warn(&history->report,
			    "the history's directory does not answer; samples "
			    "wait in memory until it does");
	latest.limits = recording->limits;
	join_directory(recording);
}

void
recording_start(struct recording *recording, struct window *history)
{
	store_lock(store);
	latest.directory[0] = '\0';
	latest.running = recording;
	if (recording != NULL)
		begin(recording, history);
	store_unlock(store);
	if (recording != NULL)
		io_thread_detach(&recording->io, record);
}

void
recording_end(void)
{
	store_lock(store);
	struct recording *recording = latest.running;
	struct window *history =
		recording != NULL ? recording->history
				  : store_latest_window(store, KIND_HISTORY);
	if (history != NULL) {
		int64_t end_ns = window_steady_ns(
			history,
			history->opened_ns + history->report.duration_ns);
		history->run.stopped_ns = whole_ms(end_ns) + NS_PER_MS;
	}
	if (recording != NULL && history != NULL) {
		recording->end_ns = history->run.stopped_ns;
		recording->wait_count = wait_count;
	}
	latest.running = NULL;
	store_unlock(store);
	wait_deadline = 0;
	wake_all();
}

bool
recording_is_unfinished(void)
{
	return unfinished_count != 0;
}

void
recording_wait(void)
{
	if (wait_deadline == 0)
		wait_deadline = deadline_in(EXIT_TIMEOUT_NS);
	wait_count++;
	wake_all();
	for (uint32_t count;
	     (count = unfinished_count) != 0 &&
	     futex_wait_while(&unfinished_count, count, wait_deadline);)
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
	bool is_selected =
		latest.directory[0] != '\0' && !query->is_memory_only;
	snprintf(disk->directory, sizeof(disk->directory), "%.*s%s",
		 ARCHIVE_PATH_MAX, latest.directory,
		 kind == KIND_REQUESTS ? REQUESTS_DIRECTORY : "");
	int64_t end_ns = latest.to_ns != 0 ? latest.to_ns : INT64_MAX;
	disk->selection = (struct selection){
		disk->directory,
		MAX(query->from_ns, latest.from_ns),
		query->to_ns != 0 ? MIN(query->to_ns, end_ns) : end_ns,
		kind == KIND_REQUESTS,
		query->is_own_only,
		query->other_members,
		.reading = {getpid(), .request = query->request}};
	disk->stepped_ns = 0;
	struct window *history = store_latest_window(store, KIND_HISTORY);
	if (history != NULL && history->run.number != 0) {
		struct selection *selection = &disk->selection;
		selection->own = run_of(history);
		/* A step forwards ages nothing. */
		selection->from_ns = MAX(
			query->from_ns,
			selection->own.to_ns - MAX(selection->own.shift_ns, 0) -
				latest.limits.keep_ns);
		disk->stepped_ns = history->report.stepped_ns;
	}
	store_unlock(store);
	return is_selected;
}

void
disk_query_end_at(struct disk_query *disk, const struct report *report,
		  int64_t time_ns)
{
	disk->selection.own_end_ns =
		time_ns + disk->stepped_ns - report->stepped_ns;
}

/** A history's own directory has it already, and the slow requests too. */
static bool
has_directory(void)
{
	struct disk_query disk;
	return recording_select(&(struct query){0}, KIND_HISTORY, &disk);
}

bool
recording_hand_over_history(const struct query *query, struct profile *profile)
{
	const struct report *report = &profile->report;
	profiler_settle_history();
	if (has_directory() || !profiler_hand_over(query, profile))
		return false;
	json_t *all = memory_series_points(report->stepped_ns,
					   report->started_ns, INT64_MAX);
	profile->notes = json_with(
		json_object(), NOTE_MEMORY,
		memory_points_add(json_array(), all, 0, INT64_MAX,
				  report->duration_ns / HANDED_POINTS_MAX));
	json_decref(all);
	return true;
}

bool
recording_hand_over_requests(const struct query *query, struct profile *profile)
{
	if (has_directory())
		return false;
	store_lock(store);
	store_collect(store);
	struct window *window = store_latest_window(store, query->kind);
	if (window == NULL) {
		store_unlock(store);
		return false;
	}
	export_requests(window, profile);
	json_t *list = json_object_get(profile->notes, NOTE_REQUESTS);
	for (size_t i = 0; i < json_array_size(list); i++)
		json_object_set(json_array_get(list, i), "running",
				json_false());
	return true;
}

void
recording_after_fork(void)
{
	memset(&latest, 0, sizeof(latest));
	unfinished_count = 0;
	wait_deadline = 0;
}
