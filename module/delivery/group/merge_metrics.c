/* Gathers the metrics of a group's members. The server's thread. */
#include <stddef.h>

#include "base/memory.h"
#include "delivery/group/fanout.h"
#include "delivery/group/member.h"
#include "delivery/group/merge.h"
#include "delivery/group/totals.h"
#include "sources/metrics.h"

int
member_answer_metrics(struct request *request, struct reply *reply,
		      struct error *error)
{
	const struct member *member =
		(const void *)((const char *)request->settings -
			       offsetof(struct member, settings));
	struct metrics metrics;
	metrics_measure(&metrics);
	totals_add(&member->group, metrics.counters);
	return reply_json(reply, metrics_to_json(&metrics), error);
}

int
group_answer_metrics(struct request *request, struct reply *reply,
		     struct error *error)
{
	const struct fanout *fanout = request->state;
	if (fanout == NULL)
		return fanout_begin(request, json_object(), 0,
				    group_answer_metrics, error);
	const struct group_client *client = &fanout->client;
	struct metrics *members = memory_new(client->count, sizeof(*members));
	if (members == NULL)
		return error_out_of_memory(error);
	for (int i = 0; i < client->count; i++) {
		json_t *json = member_json(&client->answers[i]);
		metrics_from_json(json, &members[i]);
		members[i].worker = client->answers[i].pid;
		json_decref(json);
	}
	reply->content_type = CONTENT_TYPE_METRICS;
	metrics_write(&reply->body, members, client->count);
	memory_free(members);
	uint64_t totals[COUNTER_COUNT];
	if (request->worker == 0 &&
	    totals_read(request->settings->group, totals))
		metrics_write_group(&reply->body, totals);
	return reply->body.failed ? error_out_of_memory(error) : 0;
}
