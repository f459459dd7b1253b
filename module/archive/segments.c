/* Names, lists, writes and reads the files of segments. Any thread. */
#include "archive/segments.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/json_text.h"
#include "base/sort.h"
#include "base/text.h"
#include "base/util.h"
#include "format/format.h"
#include "format/gzip.h"
#include "format/protobuf.h"
#include "format/read.h"
#include "os/descriptors.h"
#include "os/file.h"

#define NAME_PREFIX "v1-"
#define NAME_FORMAT NAME_PREFIX "%" PRId64 "-%" PRId64 "-%d-%08x-%u.pb.gz"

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
	snprintf(path, PATH_MAX, "%s/" NAME_FORMAT, directory,
		 segment->from_ns / NS_PER_MS, segment->to_ns / NS_PER_MS,
		 segment->pid, segment->run, segment->level);
	return path;
}

/** Only a name that would be written the same way is one of ours. */
static bool
parse_name(const char *name, struct segment *segment)
{
	enum { FROM, TO, PID, RUN, LEVEL, COUNT };
	uint64_t parts[COUNT];
	if (!text_starts_with(name, NAME_PREFIX))
		return false;
	char *at = (char *)name + strlen(NAME_PREFIX), path[PATH_MAX];
	for (int i = 0; i < COUNT; i++, at += *at != '\0')
		parts[i] = strtoull(at, &at, i == RUN ? 16 : 10) %
			   (INT64_MAX / NS_PER_MS);
	*segment = (struct segment){(int64_t)parts[FROM] * NS_PER_MS,
				    (int64_t)parts[TO] * NS_PER_MS,
				    (pid_t)parts[PID], parts[RUN],
				    .level = parts[LEVEL]};
	return segment->from_ns <= segment->to_ns &&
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
	const int64_t keys[][2] = {{a->run, b->run},
				   {a->pid, b->pid},
				   {a->from_ns, b->from_ns},
				   {b->to_ns, a->to_ns},
				   {b->level, a->level}};
	for (size_t i = 0; i < lengthof(keys); i++) {
		if (keys[i][0] != keys[i][1])
			return keys[i][0] < keys[i][1] ? -1 : 1;
	}
	return 0;
}

int
segments_list(struct segments *segments, const char *directory,
	      struct error *error)
{
	struct buffer found = {0};
	int status = directory_visit(directory, add_segment, &found, error);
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
		segment->is_replaced = segment->run == before->run &&
				       segment->pid == before->pid &&
				       segment->to_ns <= before->to_ns;
		latest = segment->is_replaced ? latest : i;
	}
	return buffer_check(&found, error);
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
	      struct profile *profile, json_t *notes, struct error *error)
{
	char path[PATH_MAX];
	notes = json_with(notes, "version", json_integer(VERSION));
	json_decref(profile->notes);
	profile->notes =
		json_with(notes, "report", report_to_json(&profile->report));
	profile->failed |= profile->notes == NULL;
	return file_produce(path_of(directory, segment, path), produce_segment,
			    profile, error);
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

json_t *
segment_notes(const char *directory, const struct segment *segment,
	      struct error *error)
{
	char path[PATH_MAX];
	int fd =
		descriptor_open(path_of(directory, segment, path), O_RDONLY, 0);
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

/** The notes have the counters that pprof lacks, and the name the exact span.
 */
static void
take_notes(struct profile *profile, const struct segment *segment,
	   json_t *notes)
{
	struct report *report = &profile->report;
	int64_t interval_ns = report->interval_ns;
	enum profile_measure measure = report->measure;
	profile->notes = notes;
	report_from_json(json_object_get(notes, "report"), report);
	report->running = false;
	report->measure = measure;
	report->interval_ns = interval_ns;
	report->started_ns = segment->from_ns;
	report->duration_ns = segment->to_ns - segment->from_ns;
}

int
segment_read(const char *directory, const struct segment *segment,
	     struct profile *profile, struct error *error)
{
	char path[PATH_MAX];
	json_t *notes = segment_notes(directory, segment, error);
	struct buffer file = {0};
	int status = notes != NULL
			     ? file_read(path_of(directory, segment, path),
					 COMMAND_READ_SIZE_MAX, &file, error)
			     : -1;
	if (status == 0 &&
	    profile_read(buffer_text(&file), file.size, COMMAND_READ_SIZE_MAX,
			 profile, error) != 0) {
		struct error cause = *error;
		status = error_set(error, cause.code, "%s: %s", path,
				   cause.message);
	}
	buffer_destroy(&file);
	bool is_foreign = report_is_foreign(&profile->report);
	take_notes(profile, segment, notes);
	/* A group keeps heap profiles as segments too. */
	const struct report *report = &profile->report;
	if (status == 0 && (is_foreign || (report->measure != MEASURE_TIME &&
					   report->origin != ORIGIN_HEAP)))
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
