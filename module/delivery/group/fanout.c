/* Asks a group, and tells who took no part. The server's thread. */
#include "delivery/group/fanout.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/json_text.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/util.h"
#include "delivery/group/running.h"
#include "delivery/http/profile_reply.h"

#define HANDSHAKE_TIMEOUT_NS (2 * NS_PER_SECOND)
/** The first export reads debug files, and all workers do so at once. */
#define ANSWER_TIMEOUT_NS (30 * NS_PER_SECOND)

/** For a scrape whose client is with a worker that exits. */
#define LINGER_MAX_NS (300 * NS_PER_SECOND)
#define SUCCESSOR_TIMEOUT_NS (3 * NS_PER_SECOND)
#define NEWCOMER_PERIOD_NS (50 * NS_PER_MS)

enum { PIDS_SHOWN_MAX = 24 };

struct pid_list {
	int count;
	struct buffer text;
};

static void
pid_list_add(struct pid_list *list, pid_t pid)
{
	if (list->count++ < PIDS_SHOWN_MAX)
		buffer_printf(&list->text, "%s%d", list->count > 1 ? ", " : "",
			      pid);
}

/** Warns if the list has any, and frees it. */
static void
pid_list_tell(struct pid_list *list, struct report *report, const char *what)
{
	if (list->count > 0)
		report_warn(report, "worker%s %s%s: %s",
			    list->count > 1 ? "s" : "",
			    buffer_text(&list->text),
			    list->count > PIDS_SHOWN_MAX ? " and others" : "",
			    what);
	buffer_destroy(&list->text);
}

void
member_failure(const struct member_answer *answer, struct error *error)
{
	json_t *body = member_json(answer);
	const char *message = json_string_value(json_object_get(body, "error"));
	error_set(error, ETIMEDOUT, "%s",
		  message != NULL ? message : "no answer in time");
	json_decref(body);
}

/**
 * Returns the first member that refused, or NULL. It is no failure to
 * lack what only the departed have.
 */
static const struct member_answer *
note_failures(struct fanout *fanout, bool has_departed)
{
	struct pid_list silent = {0}, unreached = {0}, refusing = {0};
	const struct member_answer *first = NULL;
	struct error refusal = {0};
	for (int i = 0; i < fanout->client.count; i++) {
		const struct member_answer *answer = &fanout->client.answers[i];
		if (member_succeeded(answer) ||
		    (answer->status == 0 &&
		     json_has_integer(fanout->departed.pids, answer->pid) &&
		     !group_has(fanout->client.group, answer->pid)) ||
		    (answer->status == HTTP_NOT_FOUND && has_departed))
			continue;
		pid_list_add(answer->status != 0    ? &refusing
			     : answer->is_unreached ? &unreached
						    : &silent,
			     answer->pid);
		if (first == NULL && answer->status != 0)
			member_failure(first = answer, &refusal);
	}
	const struct error *failure = &fanout->client.group->failure;
	pid_list_tell(&unreached, &fanout->notes,
		      failure->code != 0
			      ? failure->message
			      : "no socket in the group's directory, and no "
				"new one in time, so left out");
	pid_list_tell(&silent, &fanout->notes,
		      "no answer in time, so left out");
	pid_list_tell(&refusing, &fanout->notes, refusal.message);
	return first;
}

static bool
has_success(const struct fanout *fanout)
{
	for (int i = 0; i < fanout->client.count; i++) {
		if (member_succeeded(&fanout->client.answers[i]))
			return true;
	}
	return false;
}

static int
conclude(struct request *request, struct reply *reply, struct error *error)
{
	struct fanout *fanout = request->state;
	struct report losses = {0};
	int departed_count =
		departed_find(&fanout->departed, &fanout->client, &losses);
	if (departed_count < 0)
		return error_out_of_memory(error);
	/* The departed can be read, but not stopped. */
	bool has_departed = departed_count > 0 && !request->route->acts;
	const struct member_answer *refusing =
		note_failures(fanout, has_departed);
	for (int i = 0; i < losses.warning_count; i++)
		report_warn(&fanout->notes, "%s", losses.warnings[i]);
	if (has_success(fanout) ||
	    (has_departed &&
	     (refusing == NULL || refusing->status == HTTP_CONFLICT)))
		return fanout->then(request, reply, error);
	if (refusing == NULL && fanout->notes.warning_count == 0)
		return request->worker != 0
			       ? error_set(error, ENOENT,
					   "there is no worker %d; "
					   "/profile/workers lists them",
					   request->worker)
			       : error_set(error, ENODEV,
					   "every worker has left the group");
	if (refusing == NULL)
		return error_set(error, ETIMEDOUT, "%s",
				 fanout->notes.warnings[0]);
	reply->status = refusing->status;
	member_failure(refusing, error);
	return -1;
}

/** A worker that exits stays for its scrape, unless the whole server ends. */
static bool
lingers(struct fanout *fanout, const struct request *request, int64_t now)
{
	json_t *members = fanout_members(request);
	size_t other_count =
		json_array_size(members) - json_has_integer(members, getpid());
	json_decref(members);
	if (other_count > 0 || fanout->scrape.had_company_at == 0)
		fanout->scrape.had_company_at = now;
	return request->settings->group->may_linger &&
	       fanout->scrape.ends_at - now <= LINGER_MAX_NS &&
	       now - fanout->scrape.had_company_at < SUCCESSOR_TIMEOUT_NS;
}

/** Asks newcomers for the rest of it. Returns when to look again, or 0. */
static int64_t
follow_scrape(struct fanout *fanout, struct request *request)
{
	const struct group *group = request->settings->group;
	int64_t now = clock_ns(CLOCK_MONOTONIC),
		left_ns = fanout->scrape.ends_at - now;
	if (fanout->scrape.is_cut_short || left_ns < NS_PER_MS)
		return 0;
	if (request->is_server_closing && !lingers(fanout, request, now)) {
		fanout->scrape.is_cut_short = true;
		report_warn(&fanout->notes,
			    "cut short: the server was reloaded or closed "
			    "before the %" PRId64 " ms that were asked for",
			    (fanout->client.timeout_ns - ANSWER_TIMEOUT_NS) /
				    NS_PER_MS);
		request->lasts_until = 0;
		return 0;
	}
	if (group->page->join_count != fanout->scrape.seen_joins) {
		fanout->scrape.seen_joins = group->page->join_count;
		json_object_set_new(fanout->options, "seconds",
				    json_real((double)left_ns / NS_PER_SECOND));
		group_client_send_late(&fanout->client);
	}
	return now + MIN(left_ns, NEWCOMER_PERIOD_NS);
}

static int
await_answers(struct request *request, struct reply *reply, struct error *error)
{
	struct fanout *fanout = request->state;
	if (request->has_lost_client)
		return error_set(error, ECONNABORTED,
				 "the connection closed during the profile");
	int64_t look_at = follow_scrape(fanout, request);
	if (request->is_server_closing && request->is_interruptible &&
	    request->lasts_until == 0)
		group_client_hurry(&fanout->client);
	int64_t due = group_client_receive(&fanout->client);
	/* Those that answered early have exited, and others may yet come. */
	if (look_at != 0 && (due != 0 || has_success(fanout)))
		due = due != 0 ? MIN(due, look_at) : look_at;
	return due != 0 ? request_wait(request, fanout->client.fd, due,
				       await_answers)
			: conclude(request, reply, error);
}

static void
fanout_delete(void *state)
{
	struct fanout *fanout = state;
	group_client_destroy(&fanout->client);
	json_decref(fanout->options);
	json_decref(fanout->departed.pids);
	json_decref(fanout->departed.noted);
	segments_destroy(&fanout->departed.segments);
	memory_free(fanout->reports);
	free(fanout);
}

json_t *
fanout_members(const struct request *request)
{
	const struct group *group = request->settings->group;
	pid_t pids[GROUP_MEMBERS_MAX];
	struct error ignored;
	int count =
		request->worker == 0 ? group_members(group, pids, &ignored) : 0;
	json_t *members = json_array();
	for (int i = 0; i < count; i++)
		members = json_with_item(members, json_integer(pids[i]));
	return members;
}

json_t *
fanout_with_reader(const struct request *request, json_t *options)
{
	json_t *roles =
		json_with(json_object(), "members", fanout_members(request));
	if (request->worker == 0)
		roles = json_with(roles, "reader", json_integer(getpid()));
	return json_with(options, "group", roles);
}

/** Members are to mean the same moments as the merger does. */
static int
read_query(struct fanout *fanout, const struct request *request,
	   struct error *error)
{
	const struct query *query = &fanout->query;
	if (request_query(request, &fanout->query, error) != 0)
		return -1;
	if (query->from_ns != 0)
		json_object_set_new(
			fanout->options, "from",
			json_real((double)query->from_ns / NS_PER_SECOND));
	if (query->to_ns != 0)
		json_object_set_new(
			fanout->options, "to",
			json_real((double)query->to_ns / NS_PER_SECOND));
	return 0;
}

int
fanout_with_departed(struct request *request, json_t *options,
		     int64_t duration_ns, int kind, const char *note,
		     request_step *then, struct error *error)
{
	struct fanout *fanout =
		options != NULL ? malloc(sizeof(*fanout)) : NULL;
	if (fanout == NULL) {
		json_decref(options);
		return error_out_of_memory(error);
	}
	const struct group *group = request->settings->group;
	*fanout = (struct fanout){
		{.path = request->route->path,
		 .options = options,
		 .only = request->worker,
		 .handshake_ns = HANDSHAKE_TIMEOUT_NS,
		 .timeout_ns = duration_ns + ANSWER_TIMEOUT_NS,
		 .fd = -1},
		.departed = {kind, note, .query = &fanout->query},
		.options = options,
		.scrape.seen_joins = group->page->join_count,
		.then = then};
	request->state = fanout;
	request->release = fanout_delete;
	request->is_interruptible = duration_ns > 0;
	if (note != NULL && read_query(fanout, request, error) != 0)
		return -1;
	return group_client_send(&fanout->client, group, error) == 0
		       ? request_wait(request, -1, 0, await_answers)
		       : -1;
}

void
fanout_follow(struct request *request, int64_t duration_ns)
{
	struct fanout *fanout = request->state;
	if (request->worker == 0)
		request->lasts_until = fanout->scrape.ends_at =
			deadline_in(duration_ns);
}

void
fanout_hurry(struct request *request)
{
	if (request->settings->group == NULL)
		return;
	struct fanout *fanout = request->state;
	fanout->scrape.is_cut_short = true;
	group_client_hurry(&fanout->client);
}

json_t *
fanout_bodies(const struct fanout *fanout)
{
	json_t *all = json_array();
	for (int i = 0; i < fanout->client.count; i++) {
		if (member_succeeded(&fanout->client.answers[i]))
			all = json_with_items(
				all, member_json(&fanout->client.answers[i]));
	}
	return json_with_items(all, json_incref(fanout->departed.noted));
}

static void
note_departures(struct fanout *fanout, uint32_t id)
{
	const json_t *members = group_running_members(id);
	struct pid_list gone = {0};
	for (size_t i = 0; i < json_array_size(members); i++) {
		pid_t pid =
			(pid_t)json_integer_value(json_array_get(members, i));
		int at = 0;
		while (at < fanout->client.count &&
		       fanout->client.answers[at].pid != pid)
			at++;
		if (at == fanout->client.count &&
		    !json_has_integer(fanout->departed.pids, pid))
			pid_list_add(&gone, pid);
	}
	pid_list_tell(&gone, &fanout->notes,
		      "ended since the start, and the samples went too");
}

/** A member that exits cuts only its own part of a scrape short. */
static void
drop_cut_warning(struct report *report)
{
	for (int i = report->warning_count; i-- > 0;) {
		if (text_starts_with(report->warnings[i], "cut short:"))
			memmove(report->warnings[i],
				report->warnings[--report->warning_count],
				WARNING_SIZE_MAX);
	}
}

/** Then only one of the kind's profiles is meant. */
static bool
is_one_of_many(const struct report *report)
{
	return kinds[kind_of_origin(report->origin)]->departure ==
	       DEPARTURE_EACH;
}

/** An id that was drawn before its worker joined may be low, though new. */
static bool
is_newer(const struct report *report, bool has_exited,
	 const struct report *newest)
{
	return report->id > newest->id &&
	       (!has_exited || newest->id == 0 ||
		(is_one_of_many(report) &&
		 report->started_ns >= newest->started_ns));
}

static bool
read_report(const struct member_answer *answer, struct report *report)
{
	json_t *json = member_header(answer, HEADER_REPORT);
	if (json == NULL && (json = member_json(answer)) == NULL)
		return false;
	report_from_json(json, report);
	json_decref(json);
	report->started_ns += member_step_ns(answer, report->id);
	return true;
}

/** Returns the one with the highest id; before any profile, an idle one. */
static const struct report *
read_reports(struct fanout *fanout)
{
	const struct report *newest = NULL;
	int living_count = fanout->client.count;
	for (int i = 0; i < fanout->report_count; i++) {
		struct report *report = &fanout->reports[i];
		if (i >= living_count)
			report_from_json(json_array_get(fanout->departed.noted,
							i - living_count),
					 report);
		else if (!member_succeeded(&fanout->client.answers[i]))
			continue;
		else if (!read_report(&fanout->client.answers[i], report))
			return NULL;
		if (fanout->scrape.ends_at != 0)
			drop_cut_warning(report);
		if (newest == NULL ||
		    is_newer(report, i >= living_count, newest))
			newest = report;
	}
	return newest;
}

static bool
has_shared_id(const struct report *report)
{
	bool (*ask)(const struct report *) =
		kinds[kind_of_origin(report->origin)]->has_shared_id;
	return ask != NULL && ask(report);
}

/**
 * Workers that each start a profile from Lua get an id each, but run at the
 * same time. Such profiles are one for as long as each generation of workers
 * has run up to the next.
 */
static bool
is_part_of(const struct report *part, bool has_exited,
	   const struct report *whole)
{
	if (part->id == 0 || part->id == whole->id || !is_one_of_many(part))
		return part->id != 0;
	int64_t end_ns = part->started_ns + part->duration_ns;
	if (!has_exited)
		return part->running ||
		       (!has_shared_id(part) && end_ns >= whole->started_ns);
	return !has_shared_id(part) && !has_shared_id(whole) &&
	       end_ns + (part->running ? SUCCESSOR_TIMEOUT_NS : 0) >=
		       whole->started_ns;
}

/** Keeps only the segments that count. */
static void
merge_departed(struct fanout *fanout)
{
	struct segments *segments = &fanout->departed.segments;
	struct report *merged = &fanout->merged;
	size_t count = 0;
	for (size_t i = 0; i < segments->count; i++) {
		struct report *part =
			&fanout->reports[fanout->client.count + i];
		if (!is_part_of(part, true, merged)) {
			part->id = 0;
		} else if (part->clock != merged->clock) {
			report_warn(merged,
				    "workers that have exited had the clock "
				    "'%s', and are left out",
				    profile_clocks[part->clock].name);
			part->id = 0;
		} else {
			part->running = false;
			report_merge(merged, part);
			segments->all[count++] = segments->all[i];
		}
	}
	segments->count = count;
}

int
fanout_merge_reports(struct fanout *fanout, const struct request *request,
		     struct error *error)
{
	struct report *merged = &fanout->merged;
	fanout->report_count =
		fanout->client.count + (int)fanout->departed.segments.count;
	fanout->reports =
		memory_new(fanout->report_count, sizeof(*fanout->reports));
	const struct report *found =
		fanout->reports != NULL ? read_reports(fanout) : NULL;
	if (found == NULL)
		return error_out_of_memory(error);
	struct report newest = *found;
	if (request->worker == 0)
		note_departures(fanout, newest.id);
	/* The notes go first, since the list of warnings is short. */
	*merged = newest;
	merged->running = false;
	report_clear_counters(merged);
	report_clear_cpu(merged);
	merged->warning_count = fanout->notes.warning_count;
	memcpy(merged->warnings, fanout->notes.warnings,
	       sizeof(merged->warnings));
	for (int i = 0; i < fanout->client.count; i++) {
		struct report *part = &fanout->reports[i];
		if (is_part_of(part, false, &newest))
			report_merge(merged, part);
		else
			part->id = 0;
	}
	merge_departed(fanout);
	return 0;
}
