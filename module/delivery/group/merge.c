/* Merges the reports and the profiles of a group. The server's thread. */
#include "delivery/group/merge.h"

#include <errno.h>

#include "analysis/format/read.h"
#include "base/json_text.h"
#include "base/memory.h"
#include "base/util.h"
#include "delivery/group/fanout.h"
#include "delivery/group/times.h"
#include "delivery/http/profile_reply.h"

/** Bounds what the members send to the one that happens to merge. */
enum { GROUP_SAMPLES_MAX = 1000000, MEMBER_SAMPLES_MIN = 100 };

/** The request's options, with what makes the members' profiles one. */
static json_t *
options_to_start(const struct request *request)
{
	struct group_page *page = request->settings->group->page;
	json_t *start =
		json_pack("{sI sI so}", "id", (json_int_t)++page->latest_id,
			  "started_ns", (json_int_t)times_now_ns(page),
			  "members", fanout_members(request));
	return json_with(json_copy(request->values), "group", start);
}

/** Where the members' ids differ, only "the latest" names them all. */
static json_t *
merged_to_json(const struct fanout *fanout, struct report *merged)
{
	json_t *workers = json_array();
	uint32_t id = merged->id;
	for (int i = 0; i < fanout->report_count; i++) {
		const struct report *part = &fanout->reports[i];
		bool has_exited = i >= fanout->client.count;
		if ((!has_exited &&
		     !member_succeeded(&fanout->client.answers[i])) ||
		    (part->id == 0 && id != 0))
			continue;
		json_t *worker =
			json_pack("{si so* sI}", "pid", part->pid, "exited",
				  has_exited ? json_true() : NULL, "samples",
				  (json_int_t)part->samples);
		workers = json_with_item(workers, worker);
		if (part->id != id)
			merged->id = PROFILE_LATEST;
	}
	return json_with(json_with(report_with_downloads(merged), "id",
				   json_integer(id)),
			 "workers", workers);
}

static int
merge_reports(struct request *request, struct reply *reply, struct error *error)
{
	struct fanout *fanout = request->state;
	if (fanout_merge_reports(fanout, request, error) != 0)
		return -1;
	return reply_json(reply, merged_to_json(fanout, &fanout->merged),
			  error);
}

int
group_answer_start(struct request *request, struct reply *reply,
		   struct error *error)
{
	(void)reply;
	struct start_options start;
	if (request_start_options(request, &start, error) != 0)
		return -1;
	return fanout_begin(request, options_to_start(request), 0,
			    merge_reports, error);
}

int
group_answer_report(struct request *request, struct reply *reply,
		    struct error *error)
{
	(void)reply;
	return fanout_with_departed(request, json_incref(request->values), 0,
				    kind_of_origin(request->route->origin),
				    NOTE_REPORT, merge_reports, error);
}

static int
merge_member(const struct member_answer *answer, struct report report,
	     const struct reading *reading, struct profile *merged,
	     struct error *error)
{
	struct profile part;
	profile_create(&part);
	int status = profile_read(answer->body, answer->body_size,
				  COMMAND_READ_SIZE_MAX, &part, error);
	/* The file has the exact start, and the report all the counters. */
	report.started_ns =
		part.report.started_ns + member_step_ns(answer, report.id);
	part.report = report;
	if (status == 0)
		status = archive_merge_part(reading, answer->pid, &part, merged,
					    error);
	profile_destroy(&part);
	return status;
}

/** Each member gives `limit` samples at most. */
static int
merge_members(struct fanout *fanout, struct profile *merged, uint32_t limit,
	      struct error *error)
{
	const struct query *query = &fanout->query;
	struct reading reading = {.request = query->request,
				  .view = query->view,
				  .keeps_times =
					  format_holds_times(query->format),
				  .samples_max = limit,
				  .losses = &fanout->merged};
	for (int i = 0; i < fanout->client.count; i++) {
		if (fanout->reports[i].id != 0 &&
		    merge_member(&fanout->client.answers[i], fanout->reports[i],
				 &reading, merged, error) != 0)
			return -1;
	}
	if (archive_merge(&fanout->departed.segments, &reading, merged,
			  error) != 0)
		return -1;
	struct report *report = &merged->report, thinned = *report;
	const struct report *overall = &fanout->merged;
	if (report->interval_ns == 0 && overall->warning_count > 0)
		return error_set(error, ENOENT, "%s",
				 overall->warnings[overall->warning_count - 1]);
	report->id = overall->id;
	report->pid = overall->pid;
	report->warning_count = 0;
	for (int i = 0; i < overall->warning_count; i++)
		report_warn(report, "%s", overall->warnings[i]);
	for (int i = 0; i < thinned.warning_count; i++)
		report_warn(report, "%s", thinned.warnings[i]);
	return 0;
}

/** Thins the members' samples until they leave room for writing the file. */
static int
merge_within_budget(struct fanout *fanout, struct profile *merged,
		    struct error *error)
{
	for (uint32_t limit = UINT32_MAX;;) {
		profile_set_limit(merged, work_memory.limit / 2);
		int status = merge_members(fanout, merged, limit, error);
		limit = MIN(limit,
			    fanout->merged.samples / fanout->report_count) /
			2;
		limit = MIN(limit, GROUP_SAMPLES_MAX / 4);
		if (status == 0 || !merged->failed ||
		    limit < MEMBER_SAMPLES_MIN)
			return status;
		profile_destroy(merged);
	}
}

/** On the worker. */
static int
merge_profiles(struct request *request, struct reply *reply,
	       struct error *error)
{
	struct fanout *fanout = request->state;
	struct profile merged;
	profile_create(&merged);
	bool failed = merge_within_budget(fanout, &merged, error) != 0 ||
		      reply_profile(reply, &fanout->query, &merged, error) != 0;
	profile_destroy(&merged);
	return failed ? -1 : 0;
}

static int
queue_merge(struct request *request, struct reply *reply, struct error *error)
{
	(void)reply;
	struct fanout *fanout = request->state;
	if (fanout_merge_reports(fanout, request, error) != 0)
		return -1;
	return request_queue(request, query_queue(request, &fanout->query),
			     merge_profiles);
}

/**
 * Members send all that they have, as pprof, so that versions can meet at a
 * reload. The rest of the query is applied here. Takes over the options.
 */
static int
ask_for_profiles(struct request *request, json_t *options, int64_t duration_ns,
		 struct error *error)
{
	struct query query;
	if (request_query(request, &query, error) != 0) {
		json_decref(options);
		return -1;
	}
	pid_t pids[GROUP_MEMBERS_MAX];
	struct error ignored;
	int count = request->worker == 0
			    ? group_members(request->settings->group, pids,
					    &ignored)
			    : 1;
	const struct format *format = format_holds_times(query.format)
					      ? &format_timed_pprof
					      : formats;
	json_object_del(options, "label");
	options = json_with(options, "format", json_string(format->name));
	options = json_with(options, "max_samples",
			    json_integer(GROUP_SAMPLES_MAX / MAX(count, 1)));
	return fanout_with_departed(request, options, duration_ns, query.kind,
				    NOTE_REPORT, queue_merge, error);
}

int
group_answer_download(struct request *request, struct reply *reply,
		      struct error *error)
{
	(void)reply;
	struct query query;
	if (request_query(request, &query, error) != 0)
		return -1;
	/* The members' files are held until they are merged. */
	if (request->turn != TURN_HELD && query.difference_ns == 0 &&
	    query_queue(request, &query) == JOB_EXPORT)
		return request_wait_for_turn(request, group_answer_download);
	return ask_for_profiles(
		request,
		fanout_with_reader(request, json_copy(request->values)),
		query.difference_ns, error);
}

int
group_answer_scrape(struct request *request, struct reply *reply,
		    struct error *error)
{
	struct start_options start;
	if (request_start_options(request, &start, error) != 0)
		return -1;
	(void)reply;
	int status = ask_for_profiles(request, options_to_start(request),
				      start.duration_ns, error);
	if (status == REQUEST_PENDING)
		fanout_follow(request, start.duration_ns);
	return status;
}
