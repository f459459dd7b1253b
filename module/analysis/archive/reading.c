/* Selects segments, and merges their samples or their notes. Any thread. */
#include "analysis/archive/reading.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "analysis/archive/gaps.h"
#include "analysis/profile/aggregate.h"
#include "analysis/profile/memory_figures.h"
#include "analysis/profile/merge.h"
#include "base/clock.h"
#include "base/json_text.h"
#include "base/memory.h"

enum {
	/** A segment may be merged away between the listing and the reading. */
	TRIES_MAX = 4,
	TIME_STEPS = 8192,
	POINTS_MAX = 1024,
	/** Bounds the memory of notes. Only requests and sites come near it. */
	ITEMS_MAX = 4000,
	/** The samples may take this part of the work memory. */
	MEMORY_PARTS = 8,
	GAPS_TOLD_MAX = 2,
};

struct time_span
archive_span(const struct segments *segments)
{
	struct time_span span = {INT64_MAX, 0};
	for (size_t i = 0; i < segments->count; i++) {
		const struct segment *at = &segments->all[i];
		span.from_ns =
			MIN(span.from_ns,
			    MAX(at->from_ns, whole_ms(at->wanted.from_ns)));
		span.to_ns = MAX(span.to_ns, MIN(at->to_ns, at->wanted.to_ns));
	}
	return span;
}

static int64_t
length_ns(struct time_span span)
{
	return MAX(span.to_ns - span.from_ns, 0);
}

static void
tell_unread(const struct reading *reading, const struct segment *segment,
	    const struct error *error)
{
	if (reading->reader != 0)
		report_warn(reading->losses, "a segment is left out: %s",
			    error->message);
	else
		report_warn(
			reading->losses,
			"worker %d has exited, and its samples cannot be read",
			segment->pid);
}

static const json_t *
find_request(const json_t *notes, uint64_t id)
{
	const json_t *list = json_object_get(notes, NOTE_REQUESTS);
	for (size_t i = 0; i < json_array_size(list); i++) {
		const json_t *request = json_array_get(list, i);
		if (json_integer_value(json_object_get(request, "id")) ==
		    (json_int_t)id)
			return request;
	}
	return NULL;
}

/** False if the segment has nothing of it. */
static bool
keep_request(struct profile *part, uint64_t id)
{
	char text[sizeof("18446744073709551615")];
	snprintf(text, sizeof(text), "%" PRIu64, id);
	profile_filter(part, (struct label_text){LABEL_REQUEST, .value = text});
	const json_t *request = find_request(part->notes, id);
	if (request == NULL)
		return part->sample_count > 0;
	/* A request's start and duration have the form of a report's. */
	struct report times;
	report_from_json(request, &times);
	part->report.started_ns = times.started_ns;
	part->report.duration_ns = times.duration_ns;
	return true;
}

int
archive_merge_part(const struct reading *reading, pid_t pid,
		   struct profile *part, struct profile *profile,
		   struct error *error)
{
	char text[sizeof("-2147483648")];
	snprintf(text, sizeof(text), "%d", pid);
	struct label_text tag = {pid != reading->reader ? "worker" : NULL, text,
				 .is_default = reading->reader == 0};
	table_drop_index(&part->stacks);
	if (reading->samples_max != 0)
		profile_thin(part, reading->samples_max, reading->keeps_times);
	if (profile_merge(profile, part, tag, error) != 0)
		return -1;
	uint32_t limit = MIN(work_memory.limit / MEMORY_PARTS /
				     sizeof(struct profile_sample),
			     UINT32_MAX / 2);
	if (reading->samples_max == 0 && profile->sample_count > limit)
		profile_thin(profile, limit / 2, reading->keeps_times);
	return 0;
}

static int
merge_wanted(const struct reading *reading, const struct segment *segment,
	     struct profile *part, struct profile *profile, struct error *error)
{
	if (reading->request != 0 && !keep_request(part, reading->request))
		return 0;
	if (profile->report.interval_ns != 0 &&
	    profile->report.clock != part->report.clock) {
		report_warn(reading->losses,
			    "a part of the history has the clock '%s', and is "
			    "left out; ask for its span alone",
			    profile_clocks[part->report.clock].name);
		return 0;
	}
	if (reading->view != MEASURE_TIME &&
	    part->report.measure != MEASURE_TIME)
		profile_set_measure(part, reading->view);
	profile_cut(part, segment->wanted.from_ns, segment->wanted.to_ns);
	struct time_span whole = reading->whole;
	profile_rebase(part, whole.to_ns != 0 ? whole.from_ns : INT64_MAX,
		       reading->keeps_times
			       ? length_ns(whole) / NS_PER_MS / TIME_STEPS + 1
			       : UINT32_MAX);
	return archive_merge_part(reading, segment->pid, part, profile, error);
}

int
archive_merge(const struct segments *segments, const struct reading *reading,
	      struct profile *profile, struct error *error)
{
	int status = 0;
	for (size_t i = 0; status == 0 && i < segments->count; i++) {
		const struct segment *segment = &segments->all[i];
		struct profile part;
		profile_create(&part);
		if (segment_read(segments->directory, segment, &part, error) ==
		    0)
			status = merge_wanted(reading, segment, &part, profile,
					      error);
		else if (error->code == ENOMEM ||
			 (error->code == ENOENT && reading->may_try_again))
			status = -1;
		else
			tell_unread(reading, segment, error);
		profile_destroy(&part);
	}
	return status;
}

/** Borrowed from the notes, or NULL. */
static json_t *
find_note(const json_t *notes, const struct reading *reading, const char *name)
{
	if ((reading->request != 0 &&
	     find_request(notes, reading->request) == NULL) ||
	    (reading->is_latest_only &&
	     json_is_true(json_object_get(notes, NOTE_SUPERSEDED))))
		return NULL;
	return json_object_get(notes, name);
}

json_t *
archive_noted(struct segments *segments, const struct reading *reading,
	      const char *name)
{
	json_t *list = json_array();
	int64_t step_ns = length_ns(archive_span(segments)) / POINTS_MAX;
	size_t count = 0, item_count = 0, i;
	for (i = 0; i < segments->count && item_count < ITEMS_MAX; i++) {
		struct segment segment = segments->all[i];
		struct error error;
		json_t *notes = segment_notes(segments->directory, &segment,
					      &error),
		       *note = find_note(notes, reading, name);
		if (notes == NULL)
			tell_unread(reading, &segment, &error);
		if (note != NULL)
			segments->all[count++] = segment;
		if (strcmp(name, NOTE_MEMORY) == 0) {
			list = memory_points_add(list, note,
						 segment.wanted.from_ns,
						 segment.wanted.to_ns, step_ns);
		} else if (note != NULL) {
			list = json_with_items(list, json_incref(note));
			item_count +=
				json_array_size(note) +
				json_array_size(json_object_get(note, "sites"));
		}
		json_decref(notes);
	}
	if (i < segments->count)
		report_warn(reading->losses,
			    "the processes that ended first are left out, as "
			    "there are too many");
	segments->count = count;
	return list;
}

static int64_t
end_of(const struct selection *selection, const struct segment *segment)
{
	return segment_is_of_run(segment, &selection->own)
		       ? MIN(selection->to_ns, selection->own_end_ns)
		       : selection->to_ns;
}

static bool
is_process_wanted(const struct selection *selection, pid_t pid)
{
	return pid == selection->reading.reader ||
	       !(selection->is_own_only ||
		 json_has_integer(selection->other_members, pid));
}

struct gap_search {
	const struct selection *selection;
	int count;
};

static void
tell_gap(const struct segment *after, struct time_span gap, void *argument)
{
	struct gap_search *search = argument;
	struct report *losses = search->selection->reading.losses;
	char from[TIME_TEXT_MAX], to[TIME_TEXT_MAX];
	if (!is_process_wanted(search->selection, after->pid) ||
	    gap.from_ns >= end_of(search->selection, after))
		return;
	if (search->count++ >= GAPS_TOLD_MAX)
		report_warn(losses, "the history has more gaps");
	else
		report_warn(losses,
			    "the history has a gap from %s to %s: segments of "
			    "process %d are missing, or could not be written",
			    report_time_text(gap.from_ns, from),
			    report_time_text(gap.to_ns, to), after->pid);
}

int
archive_select(const struct selection *selection, struct segments *segments,
	       struct error *error)
{
	struct gap_search gaps = {.selection = selection};
	if (segments_list(segments, selection->directory,
			  selection->own.run != 0 ? &selection->own : NULL,
			  error) != 0)
		return -1;
	if (!selection->is_of_requests)
		gaps_visit(segments,
			   (struct time_span){selection->from_ns,
					      selection->to_ns},
			   tell_gap, &gaps);
	size_t count = 0;
	for (size_t i = 0; i < segments->count; i++) {
		struct segment segment = segments->all[i];
		struct time_span wanted = {selection->from_ns,
					   end_of(selection, &segment)};
		if (!selection->is_of_requests)
			segment.wanted = wanted;
		if (!segment.is_replaced && !segment.is_lost &&
		    segment_reaches(&segment, wanted) &&
		    is_process_wanted(selection, segment.pid))
			segments->all[count++] = segment;
	}
	segments->count = count;
	segments_sort_latest_first(segments);
	return gaps.count;
}

int
archive_read(const struct selection *selection, struct profile *profile,
	     struct error *error)
{
	struct report settings = profile->report;
	struct reading reading = selection->reading;
	for (int try_number = 1;; try_number++) {
		struct segments segments;
		int status = archive_select(selection, &segments, error);
		/* A listing during a merge may miss old and new names alike. */
		if (status > 0 && try_number == 1)
			status = error_set(error, ENOENT, "a gap");
		if (!selection->is_of_requests)
			reading.whole = archive_span(&segments);
		reading.may_try_again = try_number < TRIES_MAX;
		if (status >= 0)
			status = archive_merge(&segments, &reading, profile,
					       error);
		segments_destroy(&segments);
		if (status == 0 || error->code != ENOENT ||
		    !reading.may_try_again)
			return status;
		profile_destroy(profile);
		profile->report = settings;
		reading.losses->warning_count = 0;
	}
}
