/* Waits for a diagnosis, and serves its evidence. */
#include "delivery/server/routes.h"

#include <errno.h>

#include "analysis/diagnosis/diagnosis.h"
#include "base/json_text.h"
#include "delivery/http/profile_reply.h"
#include "delivery/http/settings.h"
#include "sources/diagnosis/evidence_files.h"
#include "sources/diagnosis/watch.h"

#define POLL_NS (20 * NS_PER_MS)

/** A member leaves the conclusion to the one that has asked it. */
static int
reply_examination(const struct request *request, json_t *examination,
		  struct reply *reply, struct error *error)
{
	if (examination == NULL)
		return -1;
	return reply_json(reply,
			  request->settings->is_for_members
				  ? examination
				  : diagnosis_conclude(json_with_item(
					    json_array(), examination)),
			  error);
}

static int
answer_kept(struct request *request, struct reply *reply, struct error *error)
{
	struct query query;
	struct diagnosis_options options;
	if (request_query(request, &query, error) != 0 ||
	    diagnosis_options_parse(request_options(request), &options,
				    error) != 0)
		return -1;
	query.kind = options.query.kind;
	return reply_examination(request, diagnose_kept(&query, error), reply,
				 error);
}

static int
await_watch(struct request *request, struct reply *reply, struct error *error)
{
	if (request->has_lost_client || request->is_server_closing)
		return error_set(
			error, ECONNABORTED,
			"the server or the connection closed during the "
			"diagnosis");
	if (request->is_hurried)
		watch_hurry(request->state);
	if (!watch_is_over(request->state))
		return request_wait(request, -1, deadline_in(POLL_NS),
				    await_watch);
	return reply_examination(request, watch_result(request->state, error),
				 reply, error);
}

static void
release_watch(void *watch)
{
	watch_release(watch);
}

int
diagnosis_answer(struct request *request, struct reply *reply,
		 struct error *error)
{
	(void)reply;
	struct diagnosis_options options;
	if (diagnosis_options_parse(request_options(request), &options,
				    error) != 0)
		return -1;
	if (options.duration_ns == 0)
		return request_queue(request, JOB_EXPORT, answer_kept);
	request->state = watch_begin(
		&options,
		json_integer_value(json_object_get(request->group_start, "id")),
		error);
	if (request->state == NULL)
		return -1;
	request->release = release_watch;
	request->is_interruptible = true;
	/* A watch that cannot begin says so at once. */
	return request_wait(request, -1, deadline_in(POLL_NS), await_watch);
}

int
diagnosis_answer_download(struct request *request, struct reply *reply,
			  struct error *error)
{
	struct query query;
	int part = PART_TIME;
	if (request_query(request, &query, error) != 0 ||
	    option_choice(request_options(request), "part", part_names,
			  PART_COUNT, &part, error) != 0)
		return -1;
	struct profile profile;
	profile_create(&profile);
	int status = evidence_files_read(query.id, part, &profile, error);
	if (status == 0)
		status = reply_profile(reply, &query, &profile, error);
	profile_destroy(&profile);
	return status;
}
