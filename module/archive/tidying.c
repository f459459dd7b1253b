/* Merges old segments, and prunes by age and by bytes. Any thread. */
#include "archive/tidying.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>

#include "base/clock.h"
#include "base/json_text.h"
#include "base/util.h"
#include "os/descriptors.h"
#include "profile/aggregate.h"
#include "profile/memory_figures.h"
#include "profile/merge.h"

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

static uint32_t
level_due(const struct segment *segment, int64_t now_ns)
{
	uint32_t level = lengthof(levels) - 1;
	while (level > 0 && (segment->from_ns / levels[level].span_ns + 1) *
						    levels[level].span_ns +
					    levels[level].age_ns >
				    now_ns)
		level--;
	return level;
}

/** One that cannot be read is lost either way, so the rest are merged. */
static int
add_part(struct profile *merged, json_t **points, const char *directory,
	 const struct segment *segment, const struct segment *whole,
	 struct error *error)
{
	const struct level *level = &levels[whole->level];
	struct profile part;
	profile_create(&part);
	int status = segment_read(directory, segment, &part, error);
	if (status == 0) {
		profile_rebase(&part, whole->from_ns, level->step_ms);
		*points = memory_points_add(
			*points, json_object_get(part.notes, "memory"), 0,
			INT64_MAX, level->span_ns / POINTS_PER_SEGMENT);
		status = profile_merge(merged, &part, (struct label_text){0},
				       error);
	} else if (error->code == EINVAL) {
		report_warn(&merged->report, "a damaged segment was left out");
		status = 0;
	}
	profile_destroy(&part);
	if (merged->sample_count > 2 * SAMPLES_MAX)
		profile_thin(merged, SAMPLES_MAX, true);
	return status;
}

/** The new file comes first, so a crash leaves samples twice but never lost. */
static int
merge_span(const char *directory, const struct segment *parts, size_t count,
	   uint32_t level, struct error *error)
{
	struct segment whole = parts[0];
	whole.level = level;
	struct profile merged;
	profile_create(&merged);
	json_t *points = json_array();
	int status = 0;
	for (size_t i = 0; status == 0 && i < count; i++) {
		whole.to_ns = MAX(whole.to_ns, parts[i].to_ns);
		if (!parts[i].is_replaced)
			status = add_part(&merged, &points, directory,
					  &parts[i], &whole, error);
	}
	merged.report.duration_ns = whole.to_ns - whole.from_ns;
	json_t *notes = json_with(json_object(), "memory", points);
	if (status == 0 && merged.report.interval_ns != 0)
		status = segment_write(directory, &whole, &merged,
				       json_incref(notes), error);
	json_decref(notes);
	profile_destroy(&merged);
	for (size_t i = 0; status == 0 && i < count; i++) {
		if (parts[i].level != level ||
		    parts[i].from_ns != whole.from_ns ||
		    parts[i].to_ns != whole.to_ns)
			segment_remove(directory, &parts[i]);
	}
	return status;
}

static int
merge_due(const struct segments *segments, int64_t oldest_ns, int64_t now_ns,
	  struct error *error)
{
	int status = 0;
	for (size_t first = 0, end; first < segments->count; first = end) {
		const struct segment *all = segments->all;
		uint32_t level = level_due(&all[first], now_ns);
		bool is_due = all[first].level < level;
		for (end = first + 1;
		     level > 0 && end < segments->count &&
		     all[end].run == all[first].run &&
		     all[end].pid == all[first].pid &&
		     all[end].from_ns / levels[level].span_ns ==
			     all[first].from_ns / levels[level].span_ns;
		     end++)
			is_due |= all[end].level < level;
		if (is_due && all[end - 1].to_ns > oldest_ns &&
		    merge_span(segments->directory, all + first, end - first,
			       level, error) != 0)
			status = -1;
	}
	return status;
}

/** Returns the bytes that are left. */
static uint64_t
prune(const char *directory, int64_t oldest_ns, uint64_t max_bytes)
{
	struct segments segments;
	struct error ignored;
	uint64_t total = 0, kept = 0;
	segments_list(&segments, directory, &ignored);
	segments_measure(&segments);
	segments_sort_latest_first(&segments);
	for (size_t i = 0; i < segments.count; i++) {
		const struct segment *segment = &segments.all[i];
		total += segment->is_replaced ? 0 : segment->size;
		if (segment->is_replaced || segment->to_ns <= oldest_ns ||
		    total > max_bytes)
			segment_remove(directory, segment);
		else
			kept = total;
	}
	segments_destroy(&segments);
	return kept;
}

int
archive_tidy(const char *directory, struct archive_limits limits,
	     int64_t now_ns, struct error *error)
{
	int fd = descriptor_open(directory, O_RDONLY | O_DIRECTORY, 0);
	if (fd < 0 ||
	    (flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)) {
		descriptor_close(fd);
		return 0;
	}
	struct segments segments;
	int64_t oldest_ns = now_ns - limits.keep_ns;
	int status = segments_list(&segments, directory, error) == 0
			     ? merge_due(&segments, oldest_ns, now_ns, error)
			     : -1;
	segments_destroy(&segments);
	char requests[PATH_MAX];
	snprintf(requests, sizeof(requests), "%s" REQUESTS_DIRECTORY,
		 directory);
	prune(directory, oldest_ns,
	      limits.max_bytes -
		      prune(requests, oldest_ns, limits.max_bytes / 4));
	descriptor_close(fd);
	return status;
}
