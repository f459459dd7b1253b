/*
 * Joins what a group's members list: profiles, themselves and their stacks. The
 * server's thread.
 */
#include <stdlib.h>

#include "analysis/profile/memory_figures.h"
#include "base/json_text.h"
#include "base/util.h"
#include "delivery/group/fanout.h"
#include "delivery/group/merge.h"
#include "delivery/http/profile_reply.h"
#include "sources/requests/rows/request_list.h"

static int
join_with_departed(struct request *request, int kind, const char *note,
		   request_step *join, struct error *error)
{
	return fanout_with_departed(
		request,
		fanout_with_reader(request, json_copy(request->values)), 0,
		kind, note, join, error);
}

static int
join_answers(struct request *request, request_step *join, struct error *error)
{
	return join_with_departed(request, 0, NULL, join, error);
}

/** Of some kinds each member has one, whatever their ids. */
static bool
is_same_profile(const struct report *a, const struct report *b)
{
	return a->origin == b->origin &&
	       (kinds[kind_of_origin(a->origin)]->departure ==
			DEPARTURE_LATEST ||
		a->id == b->id);
}

static void
merge_into_list(struct buffer *list, const json_t *json)
{
	struct report report, *known = (struct report *)list->data;
	report_from_json(json, &report);
	for (size_t i = 0; i < list->size / sizeof(report); i++) {
		if (is_same_profile(&known[i], &report)) {
			report_merge(&known[i], &report);
			return;
		}
	}
	buffer_append(list, &report, sizeof(report));
}

static int
compare_ids(const void *left, const void *right)
{
	const struct report *a = left, *b = right;
	return (a->id > b->id) - (a->id < b->id);
}

int
group_answer_list(struct request *request, struct reply *reply,
		  struct error *error)
{
	const struct fanout *fanout = request->state;
	if (fanout == NULL)
		return join_with_departed(request, KIND_COUNT, NOTE_REPORT,
					  group_answer_list, error);
	struct buffer list = {0};
	/* Those of the departed say whether they ran up to the exit. */
	for (size_t i = 0; i < json_array_size(fanout->departed.noted); i++)
		json_object_del(json_array_get(fanout->departed.noted, i),
				"running");
	json_t *all = fanout_bodies(fanout);
	list.failed = all == NULL;
	for (size_t i = 0; i < json_array_size(all); i++)
		merge_into_list(&list, json_array_get(all, i));
	json_decref(all);
	struct report *reports = (struct report *)list.data;
	size_t count = list.size / sizeof(*reports);
	json_t *json = list.failed ? NULL : json_array();
	if (count > 0)
		qsort(reports, count, sizeof(*reports), compare_ids);
	for (size_t i = 0; i < count; i++) {
		for (int at = 0; at < fanout->notes.warning_count; at++)
			report_warn(&reports[i], "%s",
				    fanout->notes.warnings[at]);
		json = json_with_item(json, report_with_downloads(&reports[i]));
	}
	buffer_destroy(&list);
	reply->report = fanout->notes;
	return reply_json(reply, json, error);
}

/** The items of all members' arrays. What they lack is told in a header. */
static json_t *
concatenate(const struct fanout *fanout, struct reply *reply)
{
	reply->report = fanout->notes;
	for (int i = 0; i < fanout->client.count; i++) {
		json_t *told = member_header(&fanout->client.answers[i],
					     HEADER_REPORT),
		       *warnings = json_object_get(told, "warnings");
		for (size_t at = 0; at < json_array_size(warnings); at++)
			report_warn(&reply->report, "%s",
				    json_string_value(
					    json_array_get(warnings, at)));
		json_decref(told);
	}
	return fanout_bodies(fanout);
}

int
group_answer_requests(struct request *request, struct reply *reply,
		      struct error *error)
{
	if (request->state == NULL)
		return join_with_departed(request, KIND_REQUESTS, NOTE_REQUESTS,
					  group_answer_requests, error);
	return reply_json(
		reply, request_list_finish(concatenate(request->state, reply)),
		error);
}

/** The member's own object, or its `error`, with its `pid`. */
static json_t *
describe_member(const struct member_answer *answer)
{
	struct error failure;
	member_failure(answer, &failure);
	json_t *body = member_succeeded(answer)
			       ? member_json(answer)
			       : json_with(json_object(), "error",
					   json_clean_text(failure.message));
	json_t *object = json_incref(
		json_is_array(body) ? json_array_get(body, 0) : body);
	json_decref(body);
	return json_with(object, "pid", json_integer(answer->pid));
}

static json_t *
describe_members(const struct fanout *fanout)
{
	json_t *members = json_array();
	for (int i = 0; i < fanout->client.count; i++)
		members = json_with_item(
			members, describe_member(&fanout->client.answers[i]));
	return members;
}

int
group_answer_workers(struct request *request, struct reply *reply,
		     struct error *error)
{
	if (request->state == NULL)
		return join_answers(request, group_answer_workers, error);
	return reply_json(reply, describe_members(request->state), error);
}

/** Takes over an object, and adds the members and the warnings. */
static int
reply_workers(const struct fanout *fanout, json_t *json, struct reply *reply,
	      struct error *error)
{
	json = json_with(json, "workers", describe_members(fanout));
	json = json_with(json, "warnings",
			 report_warnings_to_json(&fanout->notes));
	return reply_json(reply, json, error);
}

int
group_answer_memory(struct request *request, struct reply *reply,
		    struct error *error)
{
	const struct fanout *fanout = request->state;
	if (fanout == NULL)
		return join_answers(request, group_answer_memory, error);
	json_t *workers = describe_members(fanout);
	struct memory_figures sum = {0}, part;
	for (size_t i = 0; i < json_array_size(workers); i++) {
		memory_figures_from_json(json_array_get(workers, i), &part);
		sum.kind_count = MAX(sum.kind_count, part.kind_count);
		for (int kind = 0; kind < part.kind_count; kind++)
			sum.bytes[kind] += part.bytes[kind];
	}
	json_decref(workers);
	return reply_workers(fanout, memory_figures_to_json(&sum), reply,
			     error);
}

static int
join_points(struct request *request, struct reply *reply, struct error *error)
{
	return reply_json(
		reply,
		json_sorted(concatenate(request->state, reply), "time", false),
		error);
}

int
group_answer_memory_history(struct request *request, struct reply *reply,
			    struct error *error)
{
	if (request->state == NULL)
		return join_with_departed(request, KIND_HISTORY, NOTE_MEMORY,
					  group_answer_memory_history, error);
	(void)reply;
	return request_queue(request, JOB_EXPORT, join_points);
}

static int
join_text_stacks(const struct fanout *fanout, struct reply *reply,
		 struct error *error)
{
	for (int i = 0; i < fanout->client.count; i++) {
		const struct member_answer *answer = &fanout->client.answers[i];
		buffer_printf(&reply->body, "%sworker %d", i > 0 ? "\n" : "",
			      answer->pid);
		if (member_succeeded(answer)) {
			buffer_printf(&reply->body, "\n%s", answer->body);
		} else {
			member_failure(answer, error);
			buffer_printf(&reply->body, ": %s\n", error->message);
		}
	}
	return 0;
}

int
group_answer_stack(struct request *request, struct reply *reply,
		   struct error *error)
{
	const struct fanout *fanout = request->state;
	bool is_json;
	if (request_wants_json(request, &is_json, error) != 0)
		return -1;
	if (fanout == NULL)
		return join_answers(request, group_answer_stack, error);
	if (is_json && request->worker == 0)
		return reply_workers(fanout, json_object(), reply, error);
	int status = request->worker != 0
			     ? group_answer_one(request, reply, error)
			     : join_text_stacks(fanout, reply, error);
	reply->content_type = is_json ? CONTENT_TYPE_JSON : CONTENT_TYPE_TEXT;
	return status;
}

int
group_answer_one(struct request *request, struct reply *reply,
		 struct error *error)
{
	const struct fanout *fanout = request->state;
	if (fanout == NULL)
		return join_answers(request, group_answer_one, error);
	reply->content_type = CONTENT_TYPE_JSON;
	buffer_append(&reply->body, fanout->client.answers->body,
		      fanout->client.answers->body_size);
	return 0;
}
