/* Writes and prunes what departed members leave. See handover.h for where. */
#include "delivery/group/handover.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "analysis/archive/tidying.h"
#include "base/json_text.h"
#include "base/os/descriptors.h"
#include "base/os/file.h"
#include "base/os/io_thread.h"
#include "delivery/group/running.h"
#include "delivery/group/times.h"

#define DISK_TIMEOUT_NS (5 * NS_PER_SECOND)
/** At a reload, all workers may have to read debug files at once. */
#define EXPORT_TIMEOUT_NS (60 * NS_PER_SECOND)

enum {
	/** Unless the kind has a time of its own. */
	KEEP_SECONDS = 3600,
	/** A server that starts later is a new one, not a reloaded one. */
	RUNNING_KEEP_SECONDS = 10,
	RUNNING_SIZE_MAX = 1 << 20,
};

/** For each kind. */
static const struct archive_limits limits = {.max_bytes = 32 << 20,
					     .max_count = 1024};

_Static_assert((int)KIND_COUNT <= (int)GROUP_KINDS_MAX,
	       "the page has a place for each kind");

struct handover {
	struct io_thread io;
	/** Its own, since it may outlast the server. */
	int directory_fd;
	int64_t epoch_ns;
	void (*wake)(void);
	/** Until when it is worth waiting for. */
	_Atomic int64_t deadline;
	_Atomic bool is_done;
};

static const char *
directory_of(int kind)
{
	return kinds[kind]->name != NULL ? kinds[kind]->name : "profiles";
}

static const char *
path_of(int directory_fd, const char *name, char path[HANDOVER_PATH_MAX])
{
	snprintf(path, HANDOVER_PATH_MAX, "/proc/self/fd/%d/departed/%s",
		 descriptor_is_ours(directory_fd) ? directory_fd : -1, name);
	return path;
}

/** Sizes count only if they are measured. */
static void
list_kept(int directory_fd, int64_t epoch_ns, int kind, bool measures,
	  char path[HANDOVER_PATH_MAX], struct segments *segments)
{
	struct segment run = times_group_run(epoch_ns);
	struct error ignored;
	*segments = (struct segments){0};
	if (kinds[kind]->departure == DEPARTURE_NONE)
		return;
	segments_list(segments, path_of(directory_fd, directory_of(kind), path),
		      &run, &ignored);
	if (measures)
		segments_measure(segments);
	archive_prune(segments, &run, limits, false);
}

/** A failure is told as the loss after a crash is. */
static void
write_segment(const struct handover *handover, int kind,
	      struct profile *profile, bool is_superseded)
{
	const struct report *report = &profile->report;
	struct segment segment = times_group_run(handover->epoch_ns);
	segment.from_ns =
		report->started_ns + times_step_of_profile(report->id);
	segment.to_ns = segment.from_ns + report->duration_ns;
	segment.pid = getpid();
	segment.run = report->id;
	segment.level = kinds[kind]->keep_ns != NULL
				? kinds[kind]->keep_ns() / NS_PER_SECOND
				: KEEP_SECONDS;
	profile->notes = json_with(
		profile->notes != NULL ? profile->notes : json_object(),
		NOTE_SUPERSEDED, json_boolean(is_superseded));
	char path[HANDOVER_PATH_MAX];
	struct error ignored;
	io_begin();
	mkdir(path_of(handover->directory_fd, "", path), S_IRWXU);
	mkdir(path_of(handover->directory_fd, directory_of(kind), path),
	      S_IRWXU);
	segment_write(path, &segment, profile, false, &ignored);
	io_end();
}

/** Returns whether there was anything to leave. */
static bool
save(const struct handover *handover, int kind, uint32_t id, bool is_superseded)
{
	struct query query = {kind, id, .is_memory_only = true};
	struct profile profile;
	profile_create(&profile);
	bool has_any = kinds[kind]->hand_over != NULL
			       ? kinds[kind]->hand_over(&query, &profile)
			       : profiler_hand_over(&query, &profile);
	if (has_any)
		write_segment(handover, kind, &profile, is_superseded);
	profile_destroy(&profile);
	return has_any;
}

/** A host may not wait for all, so the always-on kinds go first. */
static void
save_all(void *argument)
{
	struct handover *handover = argument;
	io_end();
	for (int kind = 0; kind < KIND_COUNT; kind++) {
		if (kinds[kind]->departure == DEPARTURE_LATEST)
			save(handover, kind, PROFILE_LATEST, false);
	}
	bool has_later[KIND_COUNT] = {0};
	json_t *reports = profiler_list(report_to_json);
	for (size_t i = json_array_size(reports); i-- > 0;) {
		struct report report;
		report_from_json(json_array_get(reports, i), &report);
		enum profile_kind kind = kind_of_origin(report.origin);
		if (kinds[kind]->departure == DEPARTURE_EACH)
			has_later[kind] |= save(handover, kind, report.id,
						has_later[kind]);
	}
	json_decref(reports);
	handover->deadline = 0;
	for (int kind = 0; kind < KIND_COUNT; kind++) {
		char path[HANDOVER_PATH_MAX];
		struct segments segments;
		list_kept(handover->directory_fd, handover->epoch_ns, kind,
			  true, path, &segments);
		segments_destroy(&segments);
	}
	descriptor_close(handover->directory_fd);
	handover->is_done = true;
	handover->wake();
}

void
handover_begin(struct group *group, void (*wake)(void))
{
	struct error ignored;
	struct handover *handover = group->handover =
		descriptor_is_ours(group->directory_fd)
			? io_thread_new(sizeof(*handover), group->path, NULL,
					&ignored)
			: NULL;
	if (handover == NULL)
		return;
	handover->directory_fd =
		DESCRIPTOR_FROM(fcntl(group->directory_fd, F_DUPFD_CLOEXEC, 0));
	handover->epoch_ns = group->page->epoch_ns;
	handover->wake = wake;
	handover->deadline =
		group->may_linger ? deadline_in(EXPORT_TIMEOUT_NS) : 0;
	io_thread_post(&handover->io, save_all);
}

bool
handover_is_unfinished(const struct group *group)
{
	return group->handover != NULL && !group->handover->is_done;
}

int64_t
handover_deadline(const struct group *group)
{
	if (group->handover == NULL)
		return 0;
	int64_t began_ns = group->handover->io.call_began_ns,
		deadline = group->handover->deadline;
	return MIN(deadline, began_ns != 0 ? began_ns + DISK_TIMEOUT_NS
					   : deadline_in(DISK_TIMEOUT_NS));
}

void
handover_end(struct group *group)
{
	if (group->handover != NULL)
		io_thread_release(&group->handover->io);
	group->handover = NULL;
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
	mkdir(path_of(group->directory_fd, "", path), S_IRWXU);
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

bool
handover_list(const struct group *group, int kind, char path[HANDOVER_PATH_MAX],
	      struct segments *segments)
{
	struct group_page *page = group->page;
	int64_t now = times_now_ns(page), kept_ns = page->kept_until_ns[kind];
	list_kept(group->directory_fd, page->epoch_ns, kind, false, path,
		  segments);
	/* A second early, as clocks differ by a little. */
	if (segments->count > 0)
		page->kept_until_ns[kind] =
			segment_steady_to(segments->all) +
			(segments->all->level - INT64_C(1)) * NS_PER_SECOND;
	else if (kept_ns > now && kept_ns == page->kept_until_ns[kind])
		page->missed_until_ns[kind] = kept_ns;
	return page->missed_until_ns[kind] <= now;
}

void
handover_survey(const struct group *group)
{
	for (int kind = 0; kind < KIND_COUNT; kind++) {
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
