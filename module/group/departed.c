/* Makes answers of handed-over segments. See departed.h for where it runs. */
#include "group/departed.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/json_text.h"
#include "base/util.h"
#include "group/handover.h"
#include "http/reply.h"
#include "profile/memory_figures.h"

/** Bounds the text of all answers, which only lists of requests come near. */
enum { ANSWERS_SIZE_MAX = 2 << 20 };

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
has_answered(const struct group_client *client, pid_t pid, bool only_alive)
{
	for (int i = 0; i < client->count; i++) {
		const struct member_answer *answer = &client->answers[i];
		if (answer->pid == pid && answer->status != 0 &&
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
	return (client->only == 0 || client->only == segment->pid) &&
	       (query->id == PROFILE_LATEST || query->id == segment->run) &&
	       segment->to_ns > query->from_ns &&
	       segment->from_ns < end_of(query) &&
	       !has_answered(client, segment->pid, !wants_latest);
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

/** What the member would have sent, or NULL. */
static json_t *
make_body(const struct departed *departed, const struct segment *segment,
	  const json_t *notes)
{
	const struct query *query = &departed->query;
	json_t *report = json_object_get(notes, "report");
	switch (departed->part) {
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

/** Returns the size of the answer, or 0 for none. */
static size_t
add_answer(const struct departed *departed, const char *directory,
	   const struct segment *segment, struct group_client *client)
{
	struct error ignored;
	json_t *notes = segment_notes(directory, segment, &ignored),
	       *body = notes != NULL ? make_body(departed, segment, notes)
				     : NULL;
	struct member_answer answer = {
		segment->pid,
		HTTP_OK,
		.headers = "",
		.listener = -1,
		.fd = -1,
		.has_departed = true,
		.was_running =
			json_is_true(json_object_get(notes, "was_running")),
		.segment = *segment};
	json_write(&answer.received, body, JSON_COMPACT, false);
	json_decref(body);
	json_decref(notes);
	answer.body = answer.received.data;
	answer.body_size = answer.received.size;
	if (!answer.received.failed && group_client_add(client, &answer))
		return answer.body_size;
	buffer_destroy(&answer.received);
	return 0;
}

int
departed_answer(struct departed *departed, struct group_client *client)
{
	enum profile_kind wanted = departed->part == DEPARTED_REQUESTS
					   ? KIND_REQUESTS
					   : departed->query.kind;
	int living_count = client->count;
	size_t size = 0;
	for (enum profile_kind kind = 0;
	     departed->part != DEPARTED_NONE && kind < KIND_COUNT; kind++) {
		if (departed->part != DEPARTED_LIST && kind != wanted)
			continue;
		char path[HANDOVER_PATH_MAX];
		struct segments segments;
		handover_list(departed->group, kind, path, &segments);
		for (size_t i = 0; i < segments.count; i++) {
			const struct segment *segment = &segments.all[i];
			departed->pids = json_with_item(
				departed->pids, json_integer(segment->pid));
			if (size < ANSWERS_SIZE_MAX &&
			    is_wanted(departed, client, segment))
				size += add_answer(departed, path, segment,
						   client);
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
	if (query->kind == KIND_HISTORY)
		profile_cut(profile, start_of(query, &answer->segment),
			    end_of(query));
	if (query->request != 0)
		keep_request(profile, query->request);
	if (!format_holds_times(query->format))
		profile_rebase(profile, profile->report.started_ns, UINT32_MAX);
	return 0;
}
