/* Writes and prunes what departed members leave. See handover.h for where. */
#include "delivery/group/handover.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "analysis/profile/jit_report.h"
#include "base/clock.h"
#include "base/json_text.h"
#include "base/os/descriptors.h"
#include "base/os/file.h"
#include "base/os/worker.h"
#include "base/util.h"
#include "delivery/group/running.h"
#include "delivery/group/times.h"
#include "session/profiler.h"
#include "session/recording.h"
#include "session/session.h"
#include "session/store/export.h"
#include "session/store/memory_series.h"
#include "sources/jit/recorder.h"

#define DISK_TIMEOUT_NS (5 * NS_PER_SECOND)
/** At a reload, all workers may have to read debug files at once. */
#define EXPORT_TIMEOUT_NS (60 * NS_PER_SECOND)

enum {
	/** These two are for each kind. */
	SEGMENTS_MAX = 1024,
	BYTES_MAX = 32 << 20,
	/** A history has a time of its own. */
	KEEP_SECONDS = 3600,
	/** A server that starts later is a new one, not a reloaded one. */
	RUNNING_KEEP_SECONDS = 10,
	RUNNING_SIZE_MAX = 1 << 20,
	MEMORY_POINTS_MAX = 60,
};

static const char *const subdirectories[HANDOVER_KIND_COUNT] = {
	[KIND_MANUAL] = "profiles",
	[KIND_HISTORY] = "history",
	[KIND_HEAP] = "heap",
	[KIND_REQUESTS] = "requests",
	[HANDOVER_JIT] = "jit"};

_Static_assert((int)HANDOVER_KIND_COUNT <= (int)GROUP_KINDS_MAX,
	       "the page has a place for each kind");

static struct {
	/** The job's own, since it may outlast the server. */
	int directory_fd;
	int64_t epoch_ns;
	void (*wake)(void);
	_Atomic bool is_unfinished;
	/** Until when it is worth waiting for. The second is 0 off the disk. */
	_Atomic int64_t deadline, disk_deadline;
} writing;

static const char *
path_of(int directory_fd, const char *name, char path[HANDOVER_PATH_MAX])
{
	snprintf(path, HANDOVER_PATH_MAX, "/proc/self/fd/%d/departed/%s",
		 descriptor_is_ours(directory_fd) ? directory_fd : -1, name);
	return path;
}

static void
make_directory(int directory_fd, const char *name)
{
	char path[HANDOVER_PATH_MAX];
	mkdir(path_of(directory_fd, name, path), S_IRWXU);
}

/** Sizes count only if they are measured. */
static void
list_kept(const char *path, int64_t now, bool measures,
	  struct segments *segments)
{
	struct error ignored;
	segments_list(segments, path, &ignored);
	if (measures)
		segments_measure(segments);
	segments_sort_latest_first(segments);
	uint64_t bytes = 0;
	size_t count = 0;
	for (size_t i = 0; i < segments->count; i++) {
		const struct segment *segment = &segments->all[i];
		if (now - segment->to_ns > segment->level * NS_PER_SECOND ||
		    count == SEGMENTS_MAX ||
		    (bytes += segment->size) > BYTES_MAX)
			segment_remove(path, segment);
		else
			segments->all[count++] = *segment;
	}
	segments->count = count;
}

static json_t *
ended_requests(const struct query *query)
{
	struct error ignored;
	json_t *list = profiler_requests(query, &ignored);
	for (size_t i = 0; i < json_array_size(list); i++) {
		json_t *request = json_array_get(list, i);
		json_object_del(request, "downloads");
		json_object_set_new(request, "running", json_false());
	}
	return list;
}

static json_t *
make_notes(const struct query *query, const struct report *report)
{
	json_t *notes = json_with(json_object(), "was_running",
				  json_boolean(report->running));
	if (query->kind == KIND_REQUESTS)
		return json_with(notes, "requests", ended_requests(query));
	if (query->kind != KIND_HISTORY)
		return notes;
	json_t *all = memory_series_points(&session.store, report->started_ns,
					   INT64_MAX),
	       *few = memory_points_add(json_array(), all, 0, INT64_MAX,
					report->duration_ns /
						MEMORY_POINTS_MAX);
	json_decref(all);
	return json_with(notes, "memory", few);
}

/** Takes over the notes. A failure is told as the loss after a crash is. */
static void
write_segment(int kind, struct profile *profile, json_t *notes)
{
	struct report *report = &profile->report;
	int64_t from_ns =
			report->started_ns + times_step_of_profile(report->id),
		to_ns = from_ns + report->duration_ns,
		step_ns = times_step_ns(writing.epoch_ns);
	struct segment segment = {
		.from_ns = from_ns - step_ns,
		.to_ns = to_ns - step_ns,
		.pid = getpid(),
		.run = report->id,
		.level = kind == KIND_HISTORY
				 ? profiler_history_keep_ns() / NS_PER_SECOND
				 : KEEP_SECONDS};
	notes = json_with(notes, "process_age_ns",
			  json_integer(to_ns - times_oldest_ns()));
	report->running = false;
	char path[HANDOVER_PATH_MAX];
	struct error ignored;
	writing.disk_deadline = deadline_in(DISK_TIMEOUT_NS);
	make_directory(writing.directory_fd, "");
	make_directory(writing.directory_fd, subdirectories[kind]);
	segment_write(path_of(writing.directory_fd, subdirectories[kind], path),
		      &segment, profile, notes, &ignored);
	writing.disk_deadline = 0;
}

/** The blocks end with the process. */
static void
forget_live_blocks(struct profile *profile)
{
	for (uint32_t i = 0; i < profile->sample_count; i++)
		profile->memory[i].live_objects =
			profile->memory[i].live_bytes = 0;
	profile_set_measure(profile, profile->report.measure);
}

static void
save(enum profile_kind kind, uint32_t id)
{
	struct query query = {.kind = kind,
			      .id = id,
			      .request = REQUESTS_TAGGED,
			      .is_memory_only = true};
	struct error ignored;
	struct profile profile;
	const struct report *report = &profile.report;
	profile_create(&profile);
	/* The host's own engine gives its samples only once it has stopped. */
	if (profiler_read(&query, &profile, &ignored) == 0 &&
	    !(report->running && report->engine == ENGINE_SYSPROF)) {
		if (kind == KIND_HEAP)
			forget_live_blocks(&profile);
		write_segment(kind, &profile, make_notes(&query, report));
	}
	profile_destroy(&profile);
}

static void
save_jit_report(void)
{
	struct error ignored;
	json_t *jit = profiler_jit_report(&ignored);
	if (jit == NULL)
		return;
	/* A VM that is being closed has turned its compiler off. */
	jit = json_with(json_with(jit, "running", json_false()), "enabled",
			json_true());
	json_t *warnings = json_object_get(jit, "warnings");
	for (size_t i = json_array_size(warnings); i-- > 0;) {
		const char *text =
			json_string_value(json_array_get(warnings, i));
		if (strcmp(text, JIT_WARNING_OFF) == 0 ||
		    strcmp(text, JIT_WARNING_WAITING) == 0)
			json_array_remove(warnings, i);
	}
	struct profile empty;
	profile_create(&empty);
	empty.report.started_ns = clock_ns(CLOCK_REALTIME);
	empty.report.interval_ns = INTERVAL_MS_DEFAULT * NS_PER_MS;
	write_segment(HANDOVER_JIT, &empty,
		      json_with(json_object(), "jit", jit));
	profile_destroy(&empty);
}

static void
save_manual_profiles(void)
{
	json_t *reports = profiler_list(report_to_json);
	for (size_t i = json_array_size(reports); i-- > 0;) {
		struct report report;
		report_from_json(json_array_get(reports, i), &report);
		if (kind_of_origin(report.origin) == KIND_MANUAL &&
		    report.origin != ORIGIN_FILE)
			save(KIND_MANUAL, report.id);
	}
	json_decref(reports);
}

static void
save_all(void *unused)
{
	(void)unused;
	struct disk_query disk;
	profiler_settle_history();
	/* The history's own directory has both already. */
	if (!recording_select(&(struct query){0}, KIND_HISTORY, &disk)) {
		save(KIND_HISTORY, PROFILE_LATEST);
		save(KIND_REQUESTS, PROFILE_LATEST);
	}
	save_manual_profiles();
	save(KIND_HEAP, PROFILE_LATEST);
	save_jit_report();
	writing.deadline = 0;
	int64_t now =
		clock_ns(CLOCK_REALTIME) - times_step_ns(writing.epoch_ns);
	for (int kind = 0; kind < HANDOVER_KIND_COUNT; kind++) {
		char path[HANDOVER_PATH_MAX];
		struct segments segments;
		if (subdirectories[kind] == NULL)
			continue;
		list_kept(path_of(writing.directory_fd, subdirectories[kind],
				  path),
			  now, true, &segments);
		segments_destroy(&segments);
	}
	descriptor_close(writing.directory_fd);
	writing.is_unfinished = false;
	writing.wake();
}

void
handover_begin(const struct group *group, void (*wake)(void))
{
	static struct job job = {JOB_GROUP, .run = save_all};
	struct error ignored;
	if (writing.is_unfinished || !descriptor_is_ours(group->directory_fd))
		return;
	writing.epoch_ns = group->page->epoch_ns;
	writing.directory_fd =
		DESCRIPTOR_FROM(fcntl(group->directory_fd, F_DUPFD_CLOEXEC, 0));
	writing.wake = wake;
	writing.deadline =
		group->may_linger ? deadline_in(EXPORT_TIMEOUT_NS) : 0;
	writing.is_unfinished = true;
	if (worker_submit(&job, 0, &ignored) == 0)
		return;
	descriptor_close(writing.directory_fd);
	writing.is_unfinished = false;
}

bool
handover_is_unfinished(void)
{
	return writing.is_unfinished;
}

int64_t
handover_deadline(void)
{
	int64_t deadline = writing.is_unfinished ? writing.deadline : 0,
		disk_deadline = writing.disk_deadline;
	return disk_deadline != 0 ? MIN(deadline, disk_deadline) : deadline;
}

void
handover_save_running(const struct group *group)
{
	char path[HANDOVER_PATH_MAX];
	struct error ignored;
	struct buffer text = {0};
	json_t *running = group_running_list();
	json_write(&text, running, JSON_COMPACT, false);
	json_decref(running);
	make_directory(group->directory_fd, "");
	struct timespec now = timespec_from_ns(times_now_ns(group->page));
	if (!text.failed &&
	    file_replace(path_of(group->directory_fd, "running", path), &text,
			 &ignored) == 0)
		utimensat(AT_FDCWD, path, (struct timespec[]){now, now}, 0);
	buffer_destroy(&text);
}

json_t *
handover_load_running(const struct group *group)
{
	char path[HANDOVER_PATH_MAX];
	struct error ignored;
	struct stat file;
	struct buffer text = {0};
	json_t *running = NULL;
	if (stat(path_of(group->directory_fd, "running", path), &file) == 0 &&
	    file.st_mtime >= times_now_ns(group->page) / NS_PER_SECOND -
				     RUNNING_KEEP_SECONDS &&
	    file_read(path, RUNNING_SIZE_MAX, &text, &ignored) == 0)
		running = json_loads(buffer_text(&text), 0, NULL);
	buffer_destroy(&text);
	return running;
}

const char *
handover_path(const struct group *group, int kind, char path[HANDOVER_PATH_MAX])
{
	return path_of(group->directory_fd, subdirectories[kind], path);
}

bool
handover_list(const struct group *group, int kind, char path[HANDOVER_PATH_MAX],
	      struct segments *segments)
{
	*segments = (struct segments){0};
	if (subdirectories[kind] == NULL)
		return true;
	struct group_page *page = group->page;
	int64_t now = times_now_ns(page), kept_ns = page->kept_until_ns[kind];
	list_kept(handover_path(group, kind, path), now, false, segments);
	/* A second early, as clocks differ by a little. */
	if (segments->count > 0)
		page->kept_until_ns[kind] =
			segments->all->to_ns +
			(segments->all->level - INT64_C(1)) * NS_PER_SECOND;
	else if (kept_ns > now && kept_ns == page->kept_until_ns[kind])
		page->missed_until_ns[kind] = kept_ns;
	return page->missed_until_ns[kind] <= now;
}

void
handover_survey(const struct group *group)
{
	for (int kind = 0; kind < HANDOVER_KIND_COUNT; kind++) {
		char path[HANDOVER_PATH_MAX];
		struct segments segments;
		handover_list(group, kind, path, &segments);
		for (size_t i = 0; i < segments.count; i++)
			group_reserve_id(group->page, segments.all[i].run);
		segments_destroy(&segments);
	}
}

void
handover_discard(const struct group *group, int kind)
{
	char path[HANDOVER_PATH_MAX];
	struct segments segments;
	handover_list(group, kind, path, &segments);
	group->page->kept_until_ns[kind] = 0;
	group->page->missed_until_ns[kind] = 0;
	for (size_t i = 0; i < segments.count; i++)
		segment_remove(path, &segments.all[i]);
	segments_destroy(&segments);
}

void
handover_after_fork(void)
{
	writing.disk_deadline = 0;
	writing.is_unfinished = false;
}
