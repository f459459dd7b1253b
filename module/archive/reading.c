/* Merges the segments that a query selects. Any thread. */
#include "archive/reading.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/json_text.h"
#include "base/memory.h"
#include "base/util.h"
#include "profile/aggregate.h"
#include "profile/memory_figures.h"
#include "profile/merge.h"

enum {
	/** A segment may be merged away between the listing and the reading. */
	TRIES_MAX = 4,
	TIME_STEPS = 8192,
	POINTS_MAX = 1024,
	REQUESTS_LISTED_MAX = 2000,
	/** The samples may take this part of the work memory. */
	MEMORY_PARTS = 8,
};

static int64_t
end_of(const struct selection *selection, const struct segment *segment)
{
	bool is_own =
		segment->run == selection->own_run && segment->pid == getpid();
	return is_own ? MIN(selection->to_ns, selection->own_end_ns)
		      : selection->to_ns;
}

static bool
is_selected(const struct selection *selection, const struct segment *segment)
{
	if (segment->is_replaced || segment->to_ns <= selection->from_ns ||
	    segment->from_ns >= end_of(selection, segment))
		return false;
	bool is_wanted = !selection->is_own_only;
	for (size_t i = 0; i < json_array_size(selection->other_members); i++)
		is_wanted &=
			json_integer_value(json_array_get(
				selection->other_members, i)) != segment->pid;
	return is_wanted || segment->pid == getpid();
}

/** The latest first. Destroy the list in either case. */
static int
list_selected(const struct selection *selection, struct segments *segments,
	      struct error *error)
{
	int status = segments_list(segments, selection->directory, error);
	size_t count = 0;
	for (size_t i = 0; status == 0 && i < segments->count; i++) {
		if (is_selected(selection, &segments->all[i]))
			segments->all[count++] = segments->all[i];
	}
	segments->count = count;
	segments_sort_latest_first(segments);
	return status;
}

static int64_t
start_of(const struct segments *segments, int64_t from_ns)
{
	int64_t start_ns = INT64_MAX;
	for (size_t i = 0; i < segments->count; i++)
		start_ns = MIN(start_ns, segments->all[i].from_ns);
	return MAX(start_ns, from_ns - from_ns % NS_PER_MS);
}

struct gathering {
	const struct selection *selection;
	struct profile *profile;
	/** Of slow requests, which have no times: the label of one, or NULL. */
	bool is_requests;
	const char *request;
	bool keeps_times;
	int64_t start_ns;
	uint32_t step_ms;
	/** What could not be read. */
	struct report losses;
};

static int
merge_part(struct gathering *gathering, const struct segment *segment,
	   struct profile *part, struct error *error)
{
	struct profile *profile = gathering->profile;
	char pid[sizeof("-2147483648")];
	snprintf(pid, sizeof(pid), "%d", segment->pid);
	if (gathering->request != NULL)
		profile_filter(
			part, (struct label_text){LABEL_REQUEST,
						  .value = gathering->request});
	if (gathering->request != NULL && part->sample_count == 0)
		return 0;
	if (profile->report.interval_ns != 0 &&
	    profile->report.clock != part->report.clock) {
		report_warn(&gathering->losses,
			    "a part of the history has the clock '%s', and is "
			    "left out; ask for its span alone",
			    clock_names[part->report.clock]);
		return 0;
	}
	if (!gathering->is_requests) {
		profile_cut(part, gathering->selection->from_ns,
			    end_of(gathering->selection, segment));
		profile_rebase(part, gathering->start_ns, gathering->step_ms);
	}
	struct label_text tag = {segment->pid != getpid() ? "worker" : NULL,
				 .value = pid};
	if (profile_merge(profile, part, tag, error) != 0)
		return -1;
	uint32_t limit = MIN(work_memory.limit / MEMORY_PARTS /
				     sizeof(struct profile_sample),
			     UINT32_MAX / 2);
	if (profile->sample_count > limit)
		profile_thin(profile, limit / 2, gathering->keeps_times);
	return 0;
}

/** Fails with ENOENT if one has gone, unless this is the last try. */
static int
merge_segments(struct gathering *gathering, const struct segments *segments,
	       bool is_last_try, struct error *error)
{
	int status = 0;
	for (size_t i = 0; status == 0 && i < segments->count; i++) {
		struct profile part;
		profile_create(&part);
		status = segment_read(segments->directory, &segments->all[i],
				      &part, error);
		if (status == 0) {
			status = merge_part(gathering, &segments->all[i], &part,
					    error);
		} else if (error->code != ENOMEM &&
			   (error->code != ENOENT || is_last_try)) {
			report_warn(&gathering->losses,
				    "a segment is left out: %s",
				    error->message);
			status = 0;
		}
		profile_destroy(&part);
	}
	return status;
}

/** Into a profile of its own, so that it can begin again. */
static int
gather_once(struct gathering *gathering, const struct report *known,
	    bool is_last_try, struct error *error)
{
	struct segments segments;
	int status = list_selected(gathering->selection, &segments, error);
	if (status == 0 && segments.count > 0) {
		gathering->start_ns =
			start_of(&segments, gathering->selection->from_ns);
		int64_t span_ns =
			MIN(segments.all->to_ns, gathering->selection->to_ns) -
			gathering->start_ns;
		gathering->step_ms =
			gathering->keeps_times
				? span_ns / NS_PER_MS / TIME_STEPS + 1
				: UINT32_MAX;
		gathering->losses.warning_count = 0;
		gathering->profile->report =
			(struct report){.origin = known->origin,
					.clock = known->clock,
					.interval_ns = known->interval_ns};
		status = merge_segments(gathering, &segments, is_last_try,
					error);
	}
	segments_destroy(&segments);
	return status;
}

static int
gather(struct gathering gathering, struct profile *profile, struct error *error)
{
	struct profile earlier;
	profile_create(&earlier);
	gathering.profile = &earlier;
	int status = -1;
	for (int i = 1;
	     status != 0 && i <= TRIES_MAX && (i == 1 || error->code == ENOENT);
	     i++) {
		profile_destroy(&earlier);
		status = gather_once(&gathering, &profile->report,
				     i == TRIES_MAX, error);
	}
	struct report *report = &profile->report;
	int64_t end_ns =
		MAX(report->started_ns + report->duration_ns,
		    earlier.report.started_ns + earlier.report.duration_ns);
	if (status == 0 && earlier.report.started_ns != 0) {
		if (report->interval_ns != 0 && !gathering.is_requests)
			profile_rebase(profile, earlier.report.started_ns, 1);
		status = profile_merge(profile, &earlier,
				       (struct label_text){0}, error);
		report->duration_ns = end_ns - report->started_ns;
	}
	for (int i = 0; i < gathering.losses.warning_count; i++)
		report_warn(report, "%s", gathering.losses.warnings[i]);
	profile_destroy(&earlier);
	return status;
}

int
archive_add_samples(const struct selection *selection, bool keeps_times,
		    struct profile *profile, struct error *error)
{
	struct gathering gathering = {selection, .keeps_times = keeps_times};
	return gather(gathering, profile, error);
}

int
archive_add_requests(const struct selection *selection, uint64_t id,
		     struct profile *profile, struct error *error)
{
	char text[sizeof("18446744073709551615")];
	snprintf(text, sizeof(text), "%" PRIu64, id);
	struct gathering gathering = {selection, .is_requests = true,
				      .request = id != 0 ? text : NULL};
	return gather(gathering, profile, error);
}

/** An array of the notes, or NULL if they cannot be read. */
static json_t *
noted_list(const struct segments *segments, size_t index, const char *name)
{
	struct error ignored;
	json_t *notes = segment_notes(segments->directory,
				      &segments->all[index], &ignored),
	       *list = json_incref(json_object_get(notes, name));
	json_decref(notes);
	return list;
}

static json_t *
finish_list(json_t *list, int status, struct segments *segments,
	    struct error *error)
{
	segments_destroy(segments);
	if (status == 0 && list == NULL)
		error_out_of_memory(error);
	if (status == 0)
		return list;
	json_decref(list);
	return NULL;
}

json_t *
archive_add_memory(const struct selection *selection, json_t *points,
		   struct error *error)
{
	struct segments segments;
	int status = list_selected(selection, &segments, error);
	int64_t span_ns =
		segments.count > 0
			? MIN(segments.all->to_ns, selection->to_ns) -
				  start_of(&segments, selection->from_ns)
			: 0;
	for (size_t i = 0; i < segments.count; i++) {
		json_t *noted = noted_list(&segments, i, "memory");
		points = memory_points_add(points, noted, selection->from_ns,
					   end_of(selection, &segments.all[i]),
					   span_ns / POINTS_MAX);
		json_decref(noted);
	}
	return finish_list(points, status, &segments, error);
}

json_t *
archive_add_request_list(const struct selection *selection, json_t *list,
			 struct error *error)
{
	struct segments segments;
	int status = list_selected(selection, &segments, error);
	for (size_t i = 0;
	     i < segments.count && json_array_size(list) < REQUESTS_LISTED_MAX;
	     i++) {
		json_t *noted = noted_list(&segments, i, "requests");
		for (size_t at = 0; at < json_array_size(noted); at++)
			list = json_with_item(
				list, json_with(json_incref(json_array_get(
							noted, at)),
						"archived", json_true()));
		json_decref(noted);
	}
	return finish_list(list, status, &segments, error);
}

int
archive_span(const char *directory, int64_t *from_ns, int64_t *to_ns,
	     struct error *error)
{
	struct segments segments;
	int status =
		list_selected(&(struct selection){directory, .to_ns = INT64_MAX,
						  .own_end_ns = INT64_MAX},
			      &segments, error);
	if (status == 0 && segments.count == 0)
		status =
			error_set(error, ENOENT,
				  "%s has no segments of a history", directory);
	*from_ns = start_of(&segments, 0);
	*to_ns = status == 0 ? segments.all->to_ns : 0;
	segments_destroy(&segments);
	return status;
}
