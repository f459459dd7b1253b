/* Makes answers of handed-over segments. See departed.h for where it runs. */
#include "delivery/group/departed.h"

#include <inttypes.h>
#include <stdio.h>

#include "analysis/profile/memory_figures.h"
#include "base/clock.h"
#include "base/json_text.h"
#include "base/util.h"
#include "delivery/group/handover.h"
#include "delivery/group/times.h"
#include "delivery/http/reply.h"

/** Bounds the memory of all answers, which only lists and sites come near. */
enum { ITEMS_MAX = 4000 };

static int64_t
start_of(const struct query *query, const struct segment *segment)
{
	return MAX(query->from_ns,
		   clock_ns(CLOCK_REALTIME) - segment->level * NS_PER_SECOND);
}

static int64_t
end_of(const struct query *query)
{
	return query->to_ns != 0 ? query->to_ns : INT64_MAX;
}

/** Also true of one that has given an answer from another segment. */
static bool
has_answered(const struct group_client *client, pid_t pid, int64_t at_ns,
	     bool only_alive)
{
	for (int i = 0; i < client->count; i++) {
		const struct member_answer *answer = &client->answers[i];
		if (answer->pid == pid && answer->status != 0 &&
		    answer->since_ns <= at_ns + NS_PER_MS &&
		    !(only_alive && answer->has_departed))
			return true;
	}
	return false;
}

static bool
is_wanted(const struct departed *departed, const struct group_client *client,
	  const struct segment *segment)
{
	const struct query *query = &departed->query;
	bool wants_latest = departed->part == DEPARTED_PROFILE &&
			    query->kind == KIND_MANUAL;
	int64_t to_ns = segment->to_ns + departed->step_ns;
	return (client->only == 0 || client->only == segment->pid) &&
	       (query->id == PROFILE_LATEST || query->id == segment->run) &&
	       to_ns > query->from_ns &&
	       segment->from_ns + departed->step_ns < end_of(query) &&
	       !has_answered(client, segment->pid, to_ns, !wants_latest);
}

static const json_t *
find_request(const json_t *notes, uint64_t id)
{
	const json_t *list = json_object_get(notes, "requests");
	for (size_t i = 0; i < json_array_size(list); i++) {
		const json_t *request = json_array_get(list, i);
		if (json_integer_value(json_object_get(request, "id")) ==
		    (json_int_t)id)
			return request;
	}
	return NULL;
}

/** The part of the notes that the route needs, or NULL. */
static json_t *
pick_notes(const struct departed *departed, const struct segment *segment,
	   const json_t *notes)
{
	const struct query *query = &departed->query;
	json_t *report = json_object_get(notes, "report");
	json_object_set_new(
		report, "started",
		report_time_to_json(segment->from_ns + departed->step_ns));
	switch (departed->part) {
	case DEPARTED_JIT:
		return json_incref(json_object_get(notes, "jit"));
	case DEPARTED_LIST:
		return json_with_item(json_array(), json_incref(report));
	case DEPARTED_REQUESTS:
		return json_incref(json_object_get(notes, "requests"));
	case DEPARTED_MEMORY:
		return memory_points_add(
			json_array(), json_object_get(notes, "memory"),
			start_of(query, segment), end_of(query), 0);
	default:
		return query->request == 0 ||
				       find_request(notes, query->request) !=
					       NULL
			       ? json_incref(report)
			       : NULL;
	}
}

/** Returns how many items the answer has. */
static size_t
add_answer(const struct departed *departed, const char *directory,
	   const struct segment *segment, struct group_client *client,
	   struct report *warnings)
{
	struct error error;
	json_t *notes = segment_notes(directory, segment, &error);
	if (notes == NULL) {
		report_warn(warnings,
			    "worker %d has exited, and its samples cannot be "
			    "read",
			    segment->pid);
		return 0;
	}
	json_t *age = json_object_get(notes, "process_age_ns");
	struct member_answer answer = {
		segment->pid,
		HTTP_OK,
		.listener = -1,
		.fd = -1,
		.since_ns = age != NULL ? segment->to_ns + departed->step_ns -
						  json_integer_value(age)
					: 0,
		.has_departed = true,
		.was_running =
			json_is_true(json_object_get(notes, "was_running")),
		.segment = *segment,
		.noted = pick_notes(departed, segment, notes)};
	json_decref(notes);
	if (answer.noted != NULL && group_client_add(client, &answer))
		return json_array_size(answer.noted) +
		       json_array_size(json_object_get(answer.noted, "sites"));
	json_decref(answer.noted);
	return 0;
}

static bool
wants_kind(const struct departed *departed, int kind)
{
	switch (departed->part) {
	case DEPARTED_NONE:
		return false;
	case DEPARTED_LIST:
		return kind != HANDOVER_JIT;
	case DEPARTED_REQUESTS:
		return kind == KIND_REQUESTS;
	case DEPARTED_JIT:
		return kind == HANDOVER_JIT;
	default:
		return kind == (int)departed->query.kind;
	}
}

int
departed_answer(struct departed *departed, struct group_client *client,
		struct report *warnings)
{
	int living_count = client->count;
	size_t item_count = 0;
	departed->step_ns = times_step_ns(departed->group->page->epoch_ns);
	for (int kind = 0; kind < HANDOVER_KIND_COUNT; kind++) {
		char path[HANDOVER_PATH_MAX];
		struct segments segments;
		if (!wants_kind(departed, kind))
			continue;
		if (!handover_list(departed->group, kind, path, &segments))
			report_warn(warnings,
				    "what exited workers had left has been "
				    "removed from the group's directory");
		for (size_t i = 0; i < segments.count; i++) {
			const struct segment *segment = &segments.all[i];
			departed->pids = json_with_item(
				departed->pids, json_integer(segment->pid));
			if (!is_wanted(departed, client, segment))
				continue;
			if (item_count < ITEMS_MAX)
				item_count +=
					add_answer(departed, path, segment,
						   client, warnings);
			else
				report_warn(warnings,
					    "the workers that exited first are "
					    "left out, as there are too many");
		}
		segments_destroy(&segments);
	}
	return client->count - living_count;
}

bool
departed_has(const struct departed *departed, pid_t pid)
{
	for (size_t i = 0; i < json_array_size(departed->pids); i++) {
		if (json_integer_value(json_array_get(departed->pids, i)) ==
		    pid)
			return true;
	}
	return false;
}

static void
keep_request(struct profile *profile, uint64_t id)
{
	char text[sizeof("18446744073709551615")];
	snprintf(text, sizeof(text), "%" PRIu64, id);
	profile_filter(profile,
		       (struct label_text){LABEL_REQUEST, .value = text});
	/* A request's start and duration have the form of a report's. */
	struct report times;
	report_from_json(find_request(profile->notes, id), &times);
	profile->report.started_ns = times.started_ns;
	profile->report.duration_ns = times.duration_ns;
}

int
departed_read(const struct departed *departed,
	      const struct member_answer *answer, struct profile *profile,
	      struct error *error)
{
	const struct query *query = &departed->query;
	char path[HANDOVER_PATH_MAX];
	if (segment_read(handover_path(departed->group, query->kind, path),
			 &answer->segment, profile, error) != 0)
		return -1;
	profile->report.started_ns += departed->step_ns;
	if (query->kind == KIND_HEAP && query->view != MEASURE_TIME)
		profile_set_measure(profile, query->view);
	if (query->kind == KIND_HISTORY)
		profile_cut(profile, start_of(query, &answer->segment),
			    end_of(query));
	if (query->request != 0)
		keep_request(profile, query->request);
	if (!format_holds_times(query->format))
		profile_rebase(profile, profile->report.started_ns, UINT32_MAX);
	return 0;
}
