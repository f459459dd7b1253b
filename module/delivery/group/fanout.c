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
 * Returns the first living member that refused, or NULL. It is no failure to
 * lack what only the departed have.
 */
static const struct member_answer *
note_failures(struct fanout *fanout, bool has_departed, int *success_count)
{
	struct pid_list silent = {0}, unreached = {0}, refusing = {0};
	const struct member_answer *first = NULL;
	struct error refusal = {0};
	for (int i = 0; i < fanout->client.count; i++) {
		const struct member_answer *answer = &fanout->client.answers[i];
		*success_count +=
			member_succeeded(answer) && !answer->has_departed;
		if (member_succeeded(answer) ||
		    (answer->status == 0 &&
		     departed_has(&fanout->departed, answer->pid) &&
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

static int
conclude(struct request *request, struct reply *reply, struct error *error)
{
	struct fanout *fanout = request->state;
	struct report losses = {0};
	/* The departed can be read, but not stopped. */
	bool has_departed = departed_answer(&fanout->departed, &fanout->client,
					    &losses) > 0 &&
			    !request->route->acts;
	int success_count = 0;
	const struct member_answer *refusing =
		note_failures(fanout, has_departed, &success_count);
	for (int i = 0; i < losses.warning_count; i++)
		report_warn(&fanout->notes, "%s", losses.warnings[i]);
	if (success_count > 0 ||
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
	size_t other_count = json_array_size(members);
	for (size_t i = 0; i < json_array_size(members); i++)
		other_count -= json_integer_value(json_array_get(members, i)) ==
			       getpid();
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

int
fanout_with_departed(struct request *request, json_t *options,
		     int64_t duration_ns, enum departed_part part,
		     request_step *then, struct error *error)
{
	struct fanout *fanout =
		options != NULL ? malloc(sizeof(*fanout)) : NULL;
	if (fanout == NULL) {
		json_decref(options);
		return error_out_of_memory(error);
	}
	const struct group *group = request->settings->group;
	*fanout =
		(struct fanout){{.path = request->route->path,
				 .options = options,
				 .only = request->worker,
				 .handshake_ns = HANDSHAKE_TIMEOUT_NS,
				 .timeout_ns = duration_ns + ANSWER_TIMEOUT_NS,
				 .fd = -1},
				.departed = {group, part, .pids = json_array()},
				.options = options,
				.scrape.seen_joins = group->page->join_count,
				.then = then};
	request->state = fanout;
	request->release = fanout_delete;
	request->is_interruptible = duration_ns > 0;
	if (request->route->origin == ORIGIN_SCRAPE && request->worker == 0)
		request->lasts_until = fanout->scrape.ends_at =
			deadline_in(duration_ns);
	if (part != DEPARTED_NONE &&
	    query_parse((struct options){options, true},
			kind_of_origin(request->route->origin),
			&fanout->departed.query, error) != 0)
		return -1;
	if (fanout->departed.query.view == MEASURE_TIME)
		fanout->departed.query.view = request->route->view;
	return group_client_send(&fanout->client, group, error) == 0
		       ? request_wait(request, -1, 0, await_answers)
		       : -1;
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
		    !departed_has(&fanout->departed, pid))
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

/** An id that was drawn before its worker joined may be low, though new. */
static bool
is_newer(const struct member_answer *answer, const struct report *report,
	 const struct report *newest)
{
	return report->id > newest->id &&
	       (!answer->has_departed || newest->id == 0 ||
		(kind_of_origin(report->origin) == KIND_MANUAL &&
		 report->started_ns >= newest->started_ns));
}

/** Returns the one with the highest id; before any profile, an idle one. */
static const struct report *
read_reports(struct fanout *fanout)
{
	const struct report *newest = NULL;
	for (int i = 0; i < fanout->client.count; i++) {
		const struct member_answer *answer = &fanout->client.answers[i];
		if (!member_succeeded(answer))
			continue;
		json_t *json = member_header(answer, HEADER_REPORT);
		if (json == NULL)
			json = member_json(answer);
		if (json == NULL)
			return NULL;
		report_from_json(json, &fanout->reports[i]);
		json_decref(json);
		fanout->reports[i].started_ns +=
			member_step_ns(answer, fanout->reports[i].id);
		if (fanout->scrape.ends_at != 0)
			drop_cut_warning(&fanout->reports[i]);
		if (newest == NULL ||
		    is_newer(answer, &fanout->reports[i], newest))
			newest = &fanout->reports[i];
	}
	return newest;
}

/**
 * Workers that each start a profile from Lua get an id each, but run at the
 * same time.
 */
static bool
is_part_of(const struct report *part, const struct report *newest)
{
	if (part->id == 0 || part->id == newest->id ||
	    kind_of_origin(part->origin) != KIND_MANUAL)
		return part->id != 0;
	return part->running ||
	       (part->origin != ORIGIN_HTTP &&
		part->started_ns + part->duration_ns >= newest->started_ns);
}

/**
 * Profiles from Lua are one for as long as each generation of workers has run
 * up to the next, the earliest of which began at `since_ns`.
 */
static bool
is_departed_part_of(const struct departed *departed,
		    const struct member_answer *answer,
		    const struct report *part, const struct report *newest,
		    int64_t since_ns)
{
	if (part->id == newest->id ||
	    kind_of_origin(part->origin) != KIND_MANUAL)
		return true;
	return part->origin != ORIGIN_HTTP && newest->origin != ORIGIN_HTTP &&
	       answer->segment.to_ns + departed->step_ns +
			       (answer->was_running ? SUCCESSOR_TIMEOUT_NS
						    : 0) >=
		       since_ns;
}

int
fanout_merge_reports(struct fanout *fanout, const struct request *request,
		     struct error *error)
{
	struct report *merged = &fanout->merged;
	fanout->reports =
		memory_new(fanout->client.count, sizeof(*fanout->reports));
	const struct report *found =
		fanout->reports != NULL ? read_reports(fanout) : NULL;
	if (found == NULL)
		return error_out_of_memory(error);
	struct report newest = *found;
	if (request->worker == 0)
		note_departures(fanout, newest.id);
	/* The notes go first, since the list of warnings is short. */
	*merged = newest;
	report_clear_counters(merged);
	report_clear_cpu(merged);
	merged->warning_count = fanout->notes.warning_count;
	memcpy(merged->warnings, fanout->notes.warnings,
	       sizeof(merged->warnings));
	for (int i = 0; i < fanout->client.count; i++) {
		const struct member_answer *answer = &fanout->client.answers[i];
		struct report *part = &fanout->reports[i];
		bool counts = answer->has_departed
				      ? is_departed_part_of(
						&fanout->departed, answer, part,
						&newest, merged->started_ns)
				      : is_part_of(part, &newest);
		if (counts && answer->has_departed &&
		    part->clock != newest.clock) {
			report_warn(merged,
				    "workers that have exited had the clock "
				    "'%s', and are left out",
				    profile_clocks[part->clock].name);
			counts = false;
		}
		if (counts)
			report_merge(merged, part);
		else
			part->id = 0;
	}
	return 0;
}
