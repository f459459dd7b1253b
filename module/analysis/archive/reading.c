/* Merges the segments that a query selects, on a thread of its own. */
#include "analysis/archive/reading.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "analysis/archive/gaps.h"
#include "analysis/profile/aggregate.h"
#include "analysis/profile/memory_figures.h"
#include "analysis/profile/merge.h"
#include "base/clock.h"
#include "base/json_text.h"
#include "base/memory.h"
#include "base/os/io_thread.h"
#include "base/util.h"

enum {
	/** A segment may be merged away between the listing and the reading. */
	TRIES_MAX = 4,
	TIME_STEPS = 8192,
	POINTS_MAX = 1024,
	REQUESTS_LISTED_MAX = 2000,
	/** The samples may take this part of the work memory. */
	MEMORY_PARTS = 8,
	GAPS_TOLD_MAX = 2,
};

/** A query and its answer, which the thread keeps if the disk stalls. */
struct gathering {
	struct io_thread io;
	struct selection selection;
	/** Of slow requests, which have no times: the label of one, or empty.
	 */
	bool is_requests;
	char request[sizeof("18446744073709551615")];
	bool keeps_times;
	/** The settings of what the memory has. */
	struct report known;
	int64_t start_ns, end_ns;
	uint32_t step_ms;
	struct profile profile;
	json_t *list;
	/** What is missing, or could not be read. */
	struct report losses;
	int gap_count;
	int status;
	struct error error;
};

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
	bool is_wanted = !selection->is_own_only;
	for (size_t i = 0; i < json_array_size(selection->other_members); i++)
		is_wanted &= json_integer_value(json_array_get(
				     selection->other_members, i)) != pid;
	return is_wanted || pid == getpid();
}

static bool
is_selected(const struct selection *selection, const struct segment *segment)
{
	return !segment->is_replaced && !segment->is_lost &&
	       segment->to_ns > selection->from_ns &&
	       segment->from_ns < end_of(selection, segment) &&
	       is_process_wanted(selection, segment->pid);
}

static void
tell_gap(const struct segment *after, struct gap gap, void *argument)
{
	struct gathering *gathering = argument;
	char from[TIME_TEXT_MAX], to[TIME_TEXT_MAX];
	if (!is_process_wanted(&gathering->selection, after->pid) ||
	    gap.from_ns >= end_of(&gathering->selection, after))
		return;
	if (gathering->gap_count++ >= GAPS_TOLD_MAX)
		report_warn(&gathering->losses, "the history has more gaps");
	else
		report_warn(&gathering->losses,
			    "the history has a gap from %s to %s: segments of "
			    "process %d are missing, or could not be written",
			    report_time_text(gap.from_ns, from),
			    report_time_text(gap.to_ns, to), after->pid);
}

/** The latest first. Destroy the list in either case. */
static int
list_selected(struct gathering *gathering, bool tells_gaps,
	      struct segments *segments)
{
	const struct selection *selection = &gathering->selection;
	int status = segments_list_beside(
		segments, selection->directory,
		selection->own.run != 0 ? &selection->own : NULL,
		&gathering->error);
	if (status == 0 && tells_gaps)
		gaps_visit(segments,
			   (struct gap){selection->from_ns, selection->to_ns},
			   tell_gap, gathering);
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

static int
merge_part(struct gathering *gathering, const struct segment *segment,
	   struct profile *part, struct error *error)
{
	struct profile *profile = &gathering->profile;
	char pid[sizeof("-2147483648")];
	snprintf(pid, sizeof(pid), "%d", segment->pid);
	if (gathering->request[0] != '\0')
		profile_filter(
			part, (struct label_text){LABEL_REQUEST,
						  .value = gathering->request});
	if (gathering->request[0] != '\0' && part->sample_count == 0)
		return 0;
	if (profile->report.interval_ns != 0 &&
	    profile->report.clock != part->report.clock) {
		report_warn(&gathering->losses,
			    "a part of the history has the clock '%s', and is "
			    "left out; ask for its span alone",
			    profile_clocks[part->report.clock].name);
		return 0;
	}
	if (!gathering->is_requests) {
		profile_cut(part, gathering->selection.from_ns,
			    end_of(&gathering->selection, segment));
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

/** Fails with ENOENT if another try may do better. */
static int
gather_once(struct gathering *gathering, int try_number)
{
	const struct selection *selection = &gathering->selection;
	struct segments segments;
	profile_destroy(&gathering->profile);
	gathering->losses.warning_count = gathering->gap_count = 0;
	int status =
		list_selected(gathering, !gathering->is_requests, &segments);
	/* A listing during a merge may miss the old and the new names alike. */
	if (status == 0 && gathering->gap_count > 0 && try_number == 1)
		status = error_set(&gathering->error, ENOENT, "a gap");
	if (status == 0 && segments.count > 0) {
		gathering->start_ns = start_of(&segments, selection->from_ns);
		int64_t span_ns = MIN(segments.all->to_ns, selection->to_ns) -
				  gathering->start_ns;
		gathering->step_ms =
			gathering->keeps_times
				? span_ns / NS_PER_MS / TIME_STEPS + 1
				: UINT32_MAX;
		gathering->profile.report = gathering->known;
		status = merge_segments(gathering, &segments,
					try_number == TRIES_MAX,
					&gathering->error);
	}
	segments_destroy(&segments);
	return status;
}

static void
gather_samples(void *argument)
{
	struct gathering *gathering = argument;
	for (int i = 1; i <= TRIES_MAX; i++) {
		gathering->status = gather_once(gathering, i);
		if (gathering->status == 0 || gathering->error.code != ENOENT)
			break;
	}
}

static void
gathering_destroy(void *argument)
{
	struct gathering *gathering = argument;
	profile_destroy(&gathering->profile);
	json_decref(gathering->list);
	json_decref((json_t *)gathering->selection.other_members);
}

/** NULL on failure. */
static struct gathering *
gathering_new(const struct selection *selection, struct error *error)
{
	if (!selection->waits_for_ever &&
	    io_check_path(selection->directory, error) != 0)
		return NULL;
	struct gathering *gathering =
		io_thread_new(sizeof(*gathering), selection->directory,
			      gathering_destroy, error);
	if (gathering == NULL)
		return NULL;
	gathering->io.is_bounded =
		work_memory.is_bounded != NULL && work_memory.is_bounded();
	profile_create(&gathering->profile);
	gathering->selection = *selection;
	gathering->selection.directory = gathering->io.path;
	gathering->selection.other_members =
		json_deep_copy(selection->other_members);
	if (selection->other_members == NULL ||
	    gathering->selection.other_members != NULL)
		return gathering;
	io_thread_release(&gathering->io);
	error_out_of_memory(error);
	return NULL;
}

/** Unless it succeeds, the gathering may only be released. */
static int
gathering_run(struct gathering *gathering, io_step *step, struct error *error)
{
	io_thread_post(&gathering->io, step);
	if (io_thread_wait(&gathering->io,
			   gathering->selection.waits_for_ever ? INT64_MAX
							       : IO_PATIENCE_NS,
			   error) != 0)
		return -1;
	if (gathering->status != 0)
		*error = gathering->error;
	return gathering->status;
}

static void
tell_losses(const struct gathering *gathering, struct report *report)
{
	for (int i = 0; report != NULL && i < gathering->losses.warning_count;
	     i++)
		report_warn(report, "%s", gathering->losses.warnings[i]);
}

static int
join(struct profile *profile, struct gathering *gathering, struct error *error)
{
	struct report *report = &profile->report,
		      *earlier = &gathering->profile.report;
	if (earlier->started_ns == 0)
		return 0;
	int64_t end_ns = MAX(report->started_ns + report->duration_ns,
			     earlier->started_ns + earlier->duration_ns);
	if (report->interval_ns != 0 && !gathering->is_requests)
		profile_rebase(profile, earlier->started_ns, 1);
	int status = profile_merge(profile, &gathering->profile,
				   (struct label_text){0}, error);
	report->duration_ns = end_ns - report->started_ns;
	return status;
}

/** Also releases the gathering. */
static int
add_gathered(struct gathering *gathering, struct profile *profile,
	     struct error *error)
{
	gathering->known =
		(struct report){.origin = profile->report.origin,
				.clock = profile->report.clock,
				.interval_ns = profile->report.interval_ns};
	int status = gathering_run(gathering, gather_samples, error);
	if (status == 0) {
		status = join(profile, gathering, error);
		tell_losses(gathering, &profile->report);
	}
	io_thread_release(&gathering->io);
	return status;
}

int
archive_add_samples(const struct selection *selection, bool keeps_times,
		    struct profile *profile, struct error *error)
{
	struct gathering *gathering = gathering_new(selection, error);
	if (gathering == NULL)
		return -1;
	gathering->keeps_times = keeps_times;
	return add_gathered(gathering, profile, error);
}

int
archive_add_requests(const struct selection *selection, uint64_t id,
		     struct profile *profile, struct error *error)
{
	struct gathering *gathering = gathering_new(selection, error);
	if (gathering == NULL)
		return -1;
	gathering->is_requests = true;
	if (id != 0)
		snprintf(gathering->request, sizeof(gathering->request),
			 "%" PRIu64, id);
	return add_gathered(gathering, profile, error);
}

/** An array of the notes, or NULL if they cannot be read. */
static json_t *
noted_list(struct gathering *gathering, const struct segment *segment,
	   const char *name)
{
	struct error error;
	json_t *notes = segment_notes(gathering->selection.directory, segment,
				      &error),
	       *list = json_incref(json_object_get(notes, name));
	if (notes == NULL)
		report_warn(&gathering->losses, "a segment is left out: %s",
			    error.message);
	json_decref(notes);
	return list;
}

static json_t *
gathered_list(const struct selection *selection, io_step *step,
	      struct error *error)
{
	struct gathering *gathering = gathering_new(selection, error);
	if (gathering == NULL)
		return NULL;
	json_t *list = NULL;
	gathering->list = json_array();
	if (gathering_run(gathering, step, error) == 0) {
		tell_losses(gathering, selection->warnings);
		list = gathering->list;
		gathering->list = NULL;
		if (list == NULL)
			error_out_of_memory(error);
	}
	io_thread_release(&gathering->io);
	return list;
}

static void
gather_memory(void *argument)
{
	struct gathering *gathering = argument;
	const struct selection *selection = &gathering->selection;
	struct segments segments;
	gathering->status = list_selected(gathering, true, &segments);
	int64_t span_ns =
		segments.count > 0
			? MIN(segments.all->to_ns, selection->to_ns) -
				  start_of(&segments, selection->from_ns)
			: 0;
	for (size_t i = 0; i < segments.count; i++) {
		json_t *noted =
			noted_list(gathering, &segments.all[i], "memory");
		gathering->list = memory_points_add(
			gathering->list, noted, selection->from_ns,
			end_of(selection, &segments.all[i]),
			span_ns / POINTS_MAX);
		json_decref(noted);
	}
	segments_destroy(&segments);
}

json_t *
archive_memory(const struct selection *selection, struct error *error)
{
	return gathered_list(selection, gather_memory, error);
}

static void
gather_requests(void *argument)
{
	struct gathering *gathering = argument;
	struct segments segments;
	gathering->status = list_selected(gathering, false, &segments);
	for (size_t i = 0;
	     i < segments.count &&
	     json_array_size(gathering->list) < REQUESTS_LISTED_MAX;
	     i++) {
		json_t *noted =
			noted_list(gathering, &segments.all[i], "requests");
		for (size_t at = 0; at < json_array_size(noted); at++)
			gathering->list = json_with_item(
				gathering->list,
				json_with(
					json_incref(json_array_get(noted, at)),
					"archived", json_true()));
		json_decref(noted);
	}
	segments_destroy(&segments);
}

json_t *
archive_request_list(const struct selection *selection, struct error *error)
{
	return gathered_list(selection, gather_requests, error);
}

static void
gather_span(void *argument)
{
	struct gathering *gathering = argument;
	struct segments segments;
	gathering->status = list_selected(gathering, false, &segments);
	if (gathering->status == 0 && segments.count == 0)
		gathering->status = error_set(&gathering->error, ENOENT,
					      "%s has no segments of a history",
					      segments.directory);
	gathering->start_ns = start_of(&segments, 0);
	gathering->end_ns = segments.count > 0 ? segments.all->to_ns : 0;
	segments_destroy(&segments);
}

int
archive_span(const struct selection *selection, int64_t *from_ns,
	     int64_t *to_ns, struct error *error)
{
	struct selection all = {selection->directory, .to_ns = INT64_MAX,
				.own = selection->own, .own_end_ns = INT64_MAX,
				.waits_for_ever = selection->waits_for_ever};
	struct gathering *gathering = gathering_new(&all, error);
	if (gathering == NULL)
		return -1;
	int status = gathering_run(gathering, gather_span, error);
	if (status == 0) {
		*from_ns = gathering->start_ns;
		*to_ns = gathering->end_ns;
	}
	io_thread_release(&gathering->io);
	return status;
}
