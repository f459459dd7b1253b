/* Names, lists, writes and reads the files of segments. Any thread. */
#include "analysis/archive/segments.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "analysis/format/format.h"
#include "analysis/format/gzip.h"
#include "analysis/format/protobuf.h"
#include "analysis/format/read.h"
#include "analysis/profile/memory_figures.h"
#include "base/clock.h"
#include "base/json_text.h"
#include "base/os/descriptors.h"
#include "base/os/file.h"
#include "base/os/io_thread.h"
#include "base/sort.h"
#include "base/text.h"
#include "base/util.h"

#define NAME_PREFIX "v1-"
#define LOST_PREFIX ".lost-"

enum {
	VERSION = 1,
	SEGMENTS_MAX = 200000,
	/** Packed notes are smaller, unless they list slow requests. */
	NOTES_BYTES_USUAL = 4 << 10,
	DRAFT_SECONDS_MAX = 3600,
};

static const char *
path_of(const char *directory, const struct segment *segment,
	char path[PATH_MAX])
{
	int64_t shift_ns = segment->written_shift_ns;
	char shift[sizeof("-9223372036854775808")] = "";
	if (shift_ns != 0)
		snprintf(shift, sizeof(shift), "%+" PRId64,
			 shift_ns / NS_PER_MS);
	snprintf(path, PATH_MAX, "%s/%s%" PRId64 "-%" PRId64 "-%d-%08x%s-%u%s",
		 directory, segment->is_lost ? LOST_PREFIX : NAME_PREFIX,
		 (segment_steady_from(segment) + shift_ns) / NS_PER_MS,
		 (segment_steady_to(segment) + shift_ns) / NS_PER_MS,
		 segment->pid, segment->run, shift, segment->level,
		 segment->is_lost ? "" : ".pb.gz");
	return path;
}

/** Small enough for sums of a few. It is in the year 2116. */
static int64_t
parse_ms(char **at)
{
	return strtoll(*at, at, 10) % (INT64_MAX / NS_PER_MS / 2) * NS_PER_MS;
}

static char **
next_part(char **at)
{
	*at += **at != '\0';
	return at;
}

/** Only a name that would be written the same way is one of ours. */
static bool
parse_name(const char *name, struct segment *segment)
{
	*segment =
		(struct segment){.is_lost = text_starts_with(name, LOST_PREFIX),
				 .wanted.to_ns = INT64_MAX};
	if (!segment->is_lost && !text_starts_with(name, NAME_PREFIX))
		return false;
	char *at = strchr(name, '-'), path[PATH_MAX];
	segment->from_ns = parse_ms(next_part(&at));
	segment->to_ns = parse_ms(next_part(&at));
	segment->pid = (pid_t)strtoul(*next_part(&at), &at, 10);
	segment->run = strtoul(*next_part(&at), &at, 16);
	if (at != strrchr(name, '-'))
		segment->shift_ns = segment->written_shift_ns = parse_ms(&at);
	segment->level = strtoul(*next_part(&at), &at, 10);
	return segment->from_ns >= 0 && segment->from_ns <= segment->to_ns &&
	       segment->shift_ns <= segment->from_ns &&
	       segment->to_ns - segment->shift_ns <= INT64_MAX / 2 &&
	       strcmp(path_of("", segment, path) + 1, name) == 0;
}

static void
add_segment(const char *name, void *list)
{
	struct segment segment;
	struct buffer *found = list;
	if (found->size / sizeof(segment) <= SEGMENTS_MAX &&
	    parse_name(name, &segment))
		buffer_append(found, &segment, sizeof(segment));
}

/** One that replaces others comes before them. */
static int
compare_segments(const void *left, const void *right)
{
	const struct segment *a = left, *b = right;
	const int64_t keys[][2] = {
		{a->run, b->run},
		{a->pid, b->pid},
		{segment_steady_from(a), segment_steady_from(b)},
		{a->is_lost, b->is_lost},
		{segment_steady_to(b), segment_steady_to(a)},
		{b->level, a->level}};
	for (size_t i = 0; i < lengthof(keys); i++) {
		if (keys[i][0] != keys[i][1])
			return keys[i][0] < keys[i][1] ? -1 : 1;
	}
	return 0;
}

/** The segments of one run, and their span in steady time. */
struct run {
	struct segment *all;
	size_t count;
	int64_t from_ns, to_ns, shift_ns;
	bool is_own;
};

static int
compare_runs(const void *left, const void *right)
{
	const struct run *a = left, *b = right;
	return (a->to_ns < b->to_ns) - (a->to_ns > b->to_ns);
}

/** A run has the shift of its latest segment. */
static void
find_runs(const struct segments *segments, const struct segment *own,
	  struct buffer *runs)
{
	struct run own_run = {.is_own = true};
	for (size_t i = 0; i < segments->count;) {
		struct run run = {&segments->all[i], .to_ns = INT64_MIN};
		run.from_ns = segment_steady_from(run.all);
		for (; i < segments->count &&
		       segment_is_of_run(&segments->all[i], run.all);
		     i++, run.count++) {
			if (segment_steady_to(&segments->all[i]) <= run.to_ns)
				continue;
			run.to_ns = segment_steady_to(&segments->all[i]);
			run.shift_ns = segments->all[i].shift_ns;
		}
		if (own != NULL && segment_is_of_run(run.all, own)) {
			own_run.all = run.all;
			own_run.count = run.count;
		} else {
			buffer_append(runs, &run, sizeof(run));
		}
	}
	if (own == NULL)
		return;
	own_run.from_ns = segment_steady_from(own);
	own_run.to_ns = segment_steady_to(own);
	own_run.shift_ns = own->shift_ns;
	buffer_append(runs, &own_run, sizeof(own_run));
}

/**
 * Brings all times to the wall clock as it was last seen. A run moves with one
 * that has outlived it, and otherwise only as far as keeps it before the next.
 */
static int
follow_steps(struct segments *segments, const struct segment *own,
	     struct error *error)
{
	struct buffer found = {0};
	find_runs(segments, own, &found);
	struct run *runs = (struct run *)found.data, *next = runs;
	size_t count = found.size / sizeof(*runs);
	sort(runs, count, sizeof(*runs), compare_runs);
	for (size_t i = 0; i < count; i++) {
		struct run *run = &runs[i];
		int64_t pause_ns = next->from_ns - run->to_ns;
		if (!run->is_own && run->shift_ns != next->shift_ns)
			run->shift_ns =
				pause_ns < 0 ? next->shift_ns
					     : MIN(run->shift_ns,
						   next->shift_ns + pause_ns);
		next = run->from_ns < next->from_ns ? run : next;
		for (size_t at = 0; at < run->count; at++) {
			struct segment *segment = &run->all[at];
			segment->from_ns += run->shift_ns - segment->shift_ns;
			segment->to_ns += run->shift_ns - segment->shift_ns;
			segment->shift_ns = run->shift_ns;
		}
	}
	int status = buffer_check(&found, error);
	buffer_destroy(&found);
	return status;
}

int
segments_list(struct segments *segments, const char *directory,
	      const struct segment *own, struct error *error)
{
	struct buffer found = {0};
	io_begin();
	int status = directory_visit(directory, add_segment, &found, error);
	io_end();
	*segments = (struct segments){directory, (struct segment *)found.data,
				      found.size / sizeof(struct segment)};
	if (status != 0)
		return error->code == ENOENT ? 0 : -1;
	if (segments->count > SEGMENTS_MAX)
		return error_set(error, EFBIG, "%s has more than %d segments",
				 directory, SEGMENTS_MAX);
	sort(segments->all, segments->count, sizeof(struct segment),
	     compare_segments);
	for (size_t i = 1, latest = 0; i < segments->count; i++) {
		struct segment *segment = &segments->all[i],
			       *before = &segments->all[latest];
		segment->is_replaced =
			segment_is_of_run(segment, before) &&
			!before->is_lost &&
			segment_steady_to(segment) <= segment_steady_to(before);
		if (!segment->is_replaced &&
		    !(segment->is_lost && segment_is_of_run(segment, before)))
			latest = i;
	}
	return buffer_check(&found, error) == 0
		       ? follow_steps(segments, own, error)
		       : -1;
}

int64_t
segments_next_shift(const struct segments *segments, int64_t now_ns)
{
	const struct segment *latest = segments->all;
	if (segments->count == 0)
		return 0;
	for (size_t i = 1; i < segments->count; i++) {
		if (segment_steady_to(&segments->all[i]) >
		    segment_steady_to(latest))
			latest = &segments->all[i];
	}
	int64_t ahead_ns = latest->to_ns - whole_ms(now_ns);
	return latest->shift_ns -
	       (ahead_ns >= CLOCK_STEP_MIN_NS ? ahead_ns : 0);
}

static int
compare_ends(const void *left, const void *right)
{
	const struct segment *a = left, *b = right;
	return (a->to_ns < b->to_ns) - (a->to_ns > b->to_ns);
}

void
segments_sort_latest_first(struct segments *segments)
{
	sort(segments->all, segments->count, sizeof(*segments->all),
	     compare_ends);
}

static void
remove_old_draft(const char *name, void *directory)
{
	char path[PATH_MAX];
	struct stat file;
	if (!text_starts_with(name, NAME_PREFIX) ||
	    strstr(name, ".pb.gz.") == NULL || !text_ends_with(name, ".tmp"))
		return;
	snprintf(path, sizeof(path), "%s/%.120s", (const char *)directory,
		 name);
	if (stat(path, &file) == 0 &&
	    file.st_mtime < time(NULL) - DRAFT_SECONDS_MAX)
		unlink(path);
}

void
segments_measure(struct segments *segments)
{
	struct error ignored;
	directory_visit(segments->directory, remove_old_draft,
			(void *)segments->directory, &ignored);
	for (size_t i = 0; i < segments->count; i++) {
		char path[PATH_MAX];
		struct stat file = {0};
		stat(path_of(segments->directory, &segments->all[i], path),
		     &file);
		segments->all[i].size = MAX(file.st_size, file.st_blocks * 512);
	}
}

void
segments_destroy(struct segments *segments)
{
	buffer_destroy(&(struct buffer){.data = (char *)segments->all});
}

static int
produce_segment(void *profile, struct buffer *out, struct error *error)
{
	return format_write(&format_timed_pprof, profile, out, error);
}

int
segment_write(const char *directory, const struct segment *segment,
	      struct profile *profile, bool replaces, struct error *error)
{
	char path[PATH_MAX];
	profile->notes = json_with(
		json_with(profile->notes, "version", json_integer(VERSION)),
		NOTE_REPORT, report_to_json(&profile->report));
	profile->failed |= profile->notes == NULL;
	path_of(directory, segment, path);
	if (file_produce(path, replaces, produce_segment, profile, error) != 0)
		return -1;
	return replaces ? directory_sync(directory, error) : 0;
}

void
segment_mark_lost(const char *directory, const struct segment *segment)
{
	char path[PATH_MAX];
	descriptor_close(descriptor_open(path_of(directory, segment, path),
					 O_WRONLY | O_CREAT | O_EXCL, 0644));
}

/** `start` may be cut anywhere after the notes. */
static json_t *
find_notes(const struct buffer *start)
{
	struct buffer plain = {0};
	struct error ignored;
	gzip_unpack(buffer_text(start), start->size, READ_SIZE_MAX, &plain,
		    &ignored);
	struct cursor message = {.next = (const void *)plain.data,
				 .left = plain.size};
	struct field first;
	json_t *notes =
		protobuf_next(&message, &first) && first.number == PROFILE_NOTES
			? json_loadb((const char *)first.content.next,
				     first.content.left, 0, NULL)
			: NULL;
	buffer_destroy(&plain);
	return notes;
}

static json_t *
read_notes(const char *path, struct error *error)
{
	int fd = descriptor_open(path, O_RDONLY, 0);
	if (fd < 0) {
		error_from_errno(error, "%s", path);
		return NULL;
	}
	struct buffer start = {0};
	json_t *notes = NULL;
	for (size_t size = NOTES_BYTES_USUAL;
	     notes == NULL && size <= READ_SIZE_MAX / 8; size *= 8) {
		buffer_truncate(&start, 0);
		char *room = buffer_extend(&start, size);
		ssize_t got = room != NULL ? pread(fd, room, size, 0) : 0;
		buffer_truncate(&start, MAX(got, 0));
		notes = find_notes(&start);
	}
	descriptor_close(fd);
	if (notes == NULL && buffer_check(&start, error) == 0)
		error_set(error, EINVAL, "%s: the file is damaged or cut short",
			  path);
	buffer_destroy(&start);
	return notes;
}

json_t *
segment_notes(const char *directory, const struct segment *segment,
	      struct error *error)
{
	char path[PATH_MAX];
	io_begin();
	json_t *notes = read_notes(path_of(directory, segment, path), error),
	       *points = json_object_get(notes, NOTE_MEMORY);
	io_end();
	json_object_set_new(json_object_get(notes, NOTE_REPORT), "started",
			    report_time_to_json(segment->from_ns));
	int64_t moved_ns = segment->shift_ns - segment->written_shift_ns;
	for (size_t i = 0; moved_ns != 0 && i < json_array_size(points); i++) {
		struct memory_figures point;
		memory_figures_from_json(json_array_get(points, i), &point);
		point.time_ns += moved_ns;
		json_array_set_new(points, i, memory_point_to_json(&point));
	}
	return notes;
}

/**
 * The notes have the counters that pprof lacks, and the name the exact span.
 * False if the samples are not what the notes say.
 */
static bool
take_notes(struct profile *profile, const struct segment *segment,
	   json_t *notes)
{
	struct report *report = &profile->report;
	int64_t interval_ns = report->interval_ns;
	enum profile_measure measure = report->measure;
	bool is_ours = !report_is_foreign(report);
	profile->notes = notes;
	report_from_json(json_object_get(notes, NOTE_REPORT), report);
	is_ours &= !profile_measures[measure].is_memory ||
		   report_measure(report)->is_memory;
	report->running = false;
	report->measure = measure;
	report->interval_ns = interval_ns;
	report->started_ns = segment->from_ns;
	report->duration_ns = segment->to_ns - segment->from_ns;
	return is_ours;
}

int
segment_read(const char *directory, const struct segment *segment,
	     struct profile *profile, struct error *error)
{
	char path[PATH_MAX];
	json_t *notes = segment_notes(directory, segment, error);
	struct buffer file = {0};
	io_begin();
	int status = notes != NULL
			     ? file_read(path_of(directory, segment, path),
					 COMMAND_READ_SIZE_MAX, &file, error)
			     : -1;
	io_end();
	if (status == 0 &&
	    profile_read(buffer_text(&file), file.size, COMMAND_READ_SIZE_MAX,
			 profile, error) != 0) {
		struct error cause = *error;
		status = error_set(error, cause.code, "%s: %s", path,
				   cause.message);
	}
	buffer_destroy(&file);
	if (!take_notes(profile, segment, notes) && status == 0)
		status = error_set(error, EINVAL,
				   "%s: it has no samples of time", path);
	return status;
}

void
segment_remove(const char *directory, const struct segment *segment)
{
	char path[PATH_MAX];
	unlink(path_of(directory, segment, path));
}
