/* Merges old segments, and prunes by age and by bytes. Any thread. */
#include "analysis/archive/tidying.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>

#include "analysis/archive/gaps.h"
#include "analysis/profile/aggregate.h"
#include "analysis/profile/memory_figures.h"
#include "analysis/profile/merge.h"
#include "base/clock.h"
#include "base/json_text.h"
#include "base/os/descriptors.h"
#include "base/os/file.h"
#include "base/util.h"

#define MINUTE_NS (60 * NS_PER_SECOND)
#define HOUR_NS (60 * MINUTE_NS)

enum { POINTS_PER_SEGMENT = 40, SAMPLES_MAX = 200000 };

/**
 * The segments that begin in one span become one, once that span is so old.
 * Times stay exact for as long as the memory may have the same samples.
 */
static const struct level {
	int64_t span_ns, age_ns;
	uint32_t step_ms;
} levels[] = {
	[1] = {2 * MINUTE_NS, 10 * NS_PER_SECOND, 1},
	[2] = {20 * MINUTE_NS, HOUR_NS + 5 * MINUTE_NS, 10000},
	[3] = {2 * HOUR_NS, 24 * HOUR_NS, 60000},
};

static int64_t
span_number(const struct segment *segment, uint32_t level)
{
	return segment_steady_from(segment) / levels[level].span_ns;
}

static uint32_t
level_due(const struct segment *segment, const struct segment *own)
{
	uint32_t level = lengthof(levels) - 1;
	while (level > 0 &&
	       (span_number(segment, level) + 1) * levels[level].span_ns +
			       levels[level].age_ns >
		       segment_steady_now(segment, own))
		level--;
	return level;
}

static bool
has_aged_out(const struct segment *segment, const struct segment *own,
	     int64_t keep_ns)
{
	if (keep_ns == 0)
		keep_ns = segment->level * NS_PER_SECOND;
	return segment_steady_to(segment) <=
	       segment_steady_now(segment, own) - keep_ns;
}

/** One that cannot be read is lost either way, so the rest are merged. */
static int
add_part(struct profile *merged, json_t **points, const char *directory,
	 const struct segment *segment, const struct segment *whole,
	 struct error *error)
{
	const struct level *level = &levels[whole->level];
	char from[TIME_TEXT_MAX], to[TIME_TEXT_MAX];
	struct profile part;
	profile_create(&part);
	int status = segment_read(directory, segment, &part, error);
	if (status == 0) {
		/* The first part's report takes the place of the merged one. */
		for (int i = 0; i < merged->report.warning_count; i++)
			report_warn(&part.report, "%s",
				    merged->report.warnings[i]);
		profile_rebase(&part, whole->from_ns, level->step_ms);
		*points = memory_points_add(
			*points, json_object_get(part.notes, NOTE_MEMORY), 0,
			INT64_MAX, level->span_ns / POINTS_PER_SEGMENT);
		status = profile_merge(merged, &part, (struct label_text){0},
				       error);
	} else if (error->code == EINVAL) {
		report_warn(&merged->report,
			    "a damaged segment was left out, from %s to %s",
			    report_time_text(segment->from_ns, from),
			    report_time_text(segment->to_ns, to));
		status = 0;
	}
	profile_destroy(&part);
	if (merged->sample_count > 2 * SAMPLES_MAX)
		profile_thin(merged, SAMPLES_MAX, true);
	return status;
}

/** The parts go only once the new file is on the disk. */
static int
merge_span(const char *directory, const struct segment *parts, size_t count,
	   uint32_t level, struct error *error)
{
	struct segment whole = parts[0];
	whole.level = level;
	whole.written_shift_ns = whole.shift_ns;
	struct profile merged;
	profile_create(&merged);
	json_t *points = json_array(),
	       *first = segment_notes(directory, parts, error);
	int status = 0;
	for (size_t i = 0; status == 0 && i < count; i++) {
		if (parts[i].is_replaced)
			continue;
		whole.to_ns = parts[i].to_ns;
		status = add_part(&merged, &points, directory, &parts[i],
				  &whole, error);
	}
	merged.report.duration_ns = whole.to_ns - whole.from_ns;
	merged.notes = gap_copy_notes(
		json_with(json_object(), NOTE_MEMORY, points), first);
	/* If all are damaged, they stay to say so. */
	bool has_any = merged.report.interval_ns != 0;
	if (status == 0 && has_any)
		status = segment_write(directory, &whole, &merged, true, error);
	json_decref(first);
	profile_destroy(&merged);
	for (size_t i = 0; status == 0 && has_any && i < count; i++) {
		if (parts[i].level != level ||
		    parts[i].written_shift_ns != whole.shift_ns ||
		    parts[i].from_ns != whole.from_ns ||
		    parts[i].to_ns != whole.to_ns)
			segment_remove(directory, &parts[i]);
	}
	return status;
}

/** Merged over, a gap could be neither seen nor filled. */
static bool
follows_gap(const char *directory, const struct segment *segment,
	    int64_t known_ns)
{
	struct error ignored;
	if (segment->is_lost || segment->from_ns <= known_ns)
		return segment->is_lost && !segment->is_replaced;
	json_t *notes = segment_notes(directory, segment, &ignored);
	struct time_span gap = gap_before(segment, notes, known_ns);
	json_decref(notes);
	return gap.from_ns < gap.to_ns;
}

static int
merge_due(const struct segments *segments, const struct segment *own,
	  int64_t keep_ns, struct error *error)
{
	int status = 0;
	for (size_t first = 0, end; first < segments->count; first = end) {
		const struct segment *all = segments->all;
		uint32_t level = all[first].is_lost || all[first].is_replaced
					 ? 0
					 : level_due(&all[first], own);
		bool is_due = all[first].level < level;
		int64_t known_ns = all[first].to_ns;
		for (end = first + 1;
		     level > 0 && end < segments->count &&
		     segment_is_of_run(&all[end], &all[first]) &&
		     span_number(&all[end], level) ==
			     span_number(&all[first], level) &&
		     !follows_gap(segments->directory, &all[end], known_ns);
		     end++) {
			is_due |= all[end].level < level;
			known_ns = MAX(known_ns, all[end].to_ns);
		}
		if (is_due && !has_aged_out(&all[end - 1], own, keep_ns) &&
		    merge_span(segments->directory, all + first, end - first,
			       level, error) != 0)
			status = -1;
	}
	return status;
}

uint64_t
archive_prune(struct segments *segments, const struct segment *own,
	      struct archive_limits limits, bool has_gaps)
{
	const char *directory = segments->directory;
	struct error ignored;
	uint64_t total = 0, kept = 0;
	size_t count = 0;
	bool is_synced = false;
	segments_sort_latest_first(segments);
	for (size_t i = 0; i < segments->count; i++) {
		const struct segment *segment = &segments->all[i];
		total += segment->is_replaced ? 0 : segment->size;
		if (segment->is_replaced) {
			/* Whoever replaced it may have died before syncing. */
			is_synced = is_synced ||
				    directory_sync(directory, &ignored) == 0;
			if (is_synced)
				segment_remove(directory, segment);
		} else if (total > limits.max_bytes ||
			   (limits.max_count != 0 &&
			    count == limits.max_count) ||
			   (own != NULL &&
			    has_aged_out(segment, own, limits.keep_ns))) {
			if (has_gaps)
				gaps_note_pruning(directory);
			segment_remove(directory, segment);
		} else {
			kept = total;
			segments->all[count++] = *segment;
		}
	}
	segments->count = count;
	return kept;
}

static uint64_t
prune(const char *directory, const struct segment *own,
      struct archive_limits limits, bool has_gaps)
{
	struct segments segments;
	struct error ignored;
	/* The ages in a list that has failed are not to be trusted. */
	if (segments_list(&segments, directory, own, &ignored) != 0)
		own = NULL;
	segments_measure(&segments);
	uint64_t kept = archive_prune(&segments, own, limits, has_gaps);
	segments_destroy(&segments);
	return kept;
}

int
archive_tidy(const char *directory, struct archive_limits limits,
	     const struct segment *own, struct error *error)
{
	int fd = descriptor_open(directory, O_RDONLY | O_DIRECTORY, 0);
	if (fd < 0 ||
	    (flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)) {
		descriptor_close(fd);
		return 0;
	}
	struct segments segments;
	int status = segments_list(&segments, directory, own, error) == 0
			     ? merge_due(&segments, own, limits.keep_ns, error)
			     : -1;
	segments_destroy(&segments);
	char requests[PATH_MAX];
	snprintf(requests, sizeof(requests), "%s" REQUESTS_DIRECTORY,
		 directory);
	limits.max_bytes -= prune(
		requests, own,
		(struct archive_limits){limits.keep_ns,
					.max_bytes = limits.max_bytes / 4},
		false);
	prune(directory, own, limits, true);
	/* A forked child may have the descriptor too. */
	if (descriptor_is_ours(fd))
		flock(fd, LOCK_UN);
	descriptor_close(fd);
	return status;
}
