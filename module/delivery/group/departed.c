/* Selects among the segments of exited members. The server's thread. */
#include "delivery/group/departed.h"

#include "base/clock.h"
#include "base/json_text.h"

static bool
has_answered(const struct group_client *client, const struct segment *segment)
{
	for (int i = 0; i < client->count; i++) {
		const struct member_answer *answer = &client->answers[i];
		if (answer->pid == segment->pid && answer->status != 0 &&
		    answer->since_ns <= segment->to_ns + NS_PER_MS)
			return true;
	}
	return false;
}

static void
keep_wanted(struct departed *departed, int kind,
	    const struct group_client *client)
{
	const struct query *query = departed->query;
	struct segments *segments = &departed->segments;
	int64_t now = clock_ns(CLOCK_REALTIME);
	size_t count = 0;
	for (size_t i = 0; i < segments->count; i++) {
		struct segment segment = segments->all[i];
		struct time_span wanted = {
			MAX(query->from_ns,
			    now - segment.level * NS_PER_SECOND),
			query->to_ns != 0 ? query->to_ns : INT64_MAX};
		if (kinds[kind]->keep_ns != NULL)
			segment.wanted = wanted;
		departed->pids = json_with_item(departed->pids,
						json_integer(segment.pid));
		if ((client->only == 0 || client->only == segment.pid) &&
		    (query->id == PROFILE_LATEST || query->id == segment.run) &&
		    segment_reaches(&segment, wanted) &&
		    !has_answered(client, &segment))
			segments->all[count++] = segment;
	}
	segments->count = count;
}

int
departed_find(struct departed *departed, const struct group_client *client,
	      struct report *losses)
{
	bool wants_all = departed->kind == KIND_COUNT;
	struct reading reading = {.request = departed->query->request,
				  .is_latest_only =
					  !wants_all &&
					  departed->query->id == PROFILE_LATEST,
				  .losses = losses};
	int count = 0;
	departed->pids = json_array();
	departed->noted = json_array();
	for (int kind = 0; departed->note != NULL && kind < KIND_COUNT;
	     kind++) {
		/* A kind with a report of its own has no profiles. */
		if (wants_all ? kinds[kind]->report != NULL
			      : kind != departed->kind)
			continue;
		if (kinds[kind]->needs_living != NULL &&
		    kinds[kind]->needs_living(departed->query))
			continue;
		segments_destroy(&departed->segments);
		if (!handover_list(client->group, kind, departed->path,
				   &departed->segments))
			report_warn(losses,
				    "what exited workers had left has been "
				    "removed from the group's directory");
		keep_wanted(departed, kind, client);
		departed->noted = json_with_items(
			departed->noted,
			archive_noted(&departed->segments, &reading,
				      departed->note));
		count += (int)departed->segments.count;
	}
	return departed->noted != NULL ? count : -1;
}
