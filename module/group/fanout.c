/* Asks a group, and tells who took no part. The server's thread. */
#include "group/fanout.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/json_text.h"
#include "base/memory.h"
#include "group/running.h"

#define HANDSHAKE_TIMEOUT_NS (2 * NS_PER_SECOND)
/** The first export reads debug files, and all workers do so at once. */
#define ANSWER_TIMEOUT_NS (30 * NS_PER_SECOND)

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

/** Returns the first member that refused, or NULL. */
static const struct member_answer *
note_failures(struct fanout *fanout, int *success_count)
{
	struct pid_list silent = {0}, refusing = {0};
	const struct member_answer *first = NULL;
	struct error refusal = {0};
	for (int i = 0; i < fanout->client.count; i++) {
		const struct member_answer *answer = &fanout->client.answers[i];
		*success_count += member_succeeded(answer);
		if (member_succeeded(answer))
			continue;
		pid_list_add(answer->status == 0 ? &silent : &refusing,
			     answer->pid);
		if (first == NULL && answer->status != 0)
			member_failure(first = answer, &refusal);
	}
	pid_list_tell(&silent, &fanout->notes,
		      "no answer in time, so left out");
	pid_list_tell(&refusing, &fanout->notes, refusal.message);
	return first;
}

static int
await_answers(struct request *request, struct reply *reply, struct error *error)
{
	struct fanout *fanout = request->state;
	if (request->has_lost_client)
		return error_set(error, ECONNABORTED,
				 "the connection closed during the profile");
	if (request->is_server_closing && request->is_interruptible)
		group_client_hurry(&fanout->client);
	int64_t due = group_client_receive(&fanout->client);
	if (due != 0)
		return request_wait(request, fanout->client.fd, due,
				    await_answers);
	int success_count = 0;
	const struct member_answer *refusing =
		note_failures(fanout, &success_count);
	if (success_count > 0)
		return fanout->then(request, reply, error);
	if (refusing == NULL)
		return error_set(error, ETIMEDOUT, "%s",
				 fanout->notes.warnings[0]);
	reply->status = refusing->status;
	member_failure(refusing, error);
	return -1;
}

static void
fanout_delete(void *state)
{
	struct fanout *fanout = state;
	group_client_destroy(&fanout->client);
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
	for (int i = 0; i < count; i++) {
		/* A worker that was killed has left its socket behind. */
		if (kill(pids[i], 0) == 0)
			members =
				json_with_item(members, json_integer(pids[i]));
	}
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
fanout_begin(struct request *request, json_t *options, int64_t duration_ns,
	     request_step *then, struct error *error)
{
	struct fanout *fanout =
		options != NULL ? malloc(sizeof(*fanout)) : NULL;
	if (fanout == NULL) {
		json_decref(options);
		return error_out_of_memory(error);
	}
	*fanout =
		(struct fanout){{.path = request->route->path,
				 .options = options,
				 .only = request->worker,
				 .handshake_ns = HANDSHAKE_TIMEOUT_NS,
				 .timeout_ns = duration_ns + ANSWER_TIMEOUT_NS},
				.then = then};
	request->state = fanout;
	request->release = fanout_delete;
	request->is_interruptible = duration_ns > 0;
	int status = group_client_send(&fanout->client,
				       request->settings->group, error);
	json_decref(options);
	return status == 0 ? request_wait(request, -1, 0, await_answers) : -1;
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
		if (at == fanout->client.count)
			pid_list_add(&gone, pid);
	}

	pid_list_tell(&gone, &fanout->notes,
		      "ended since the start, and the samples went too");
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
		if (newest == NULL || fanout->reports[i].id > newest->id)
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
	merged->cpu_ns = merged->other_threads_cpu_ns = 0;
	merged->warning_count = fanout->notes.warning_count;
	memcpy(merged->warnings, fanout->notes.warnings,
	       sizeof(merged->warnings));
	for (int i = 0; i < fanout->client.count; i++) {
		struct report *part = &fanout->reports[i];
		if (is_part_of(part, &newest))
			report_merge(merged, part);
		else
			part->id = 0;
	}
	return 0;
}
