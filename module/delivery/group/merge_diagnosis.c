/* Has each member examine itself, and weighs the results. Server's thread. */
#include "analysis/diagnosis/diagnosis.h"
#include "base/json_text.h"
#include "delivery/group/fanout.h"
#include "delivery/group/merge.h"
#include "delivery/http/settings.h"
#include "sources/diagnosis/diagnose.h"

/** Two of them, each of which has a deadline of its own. */
#define SNAPSHOTS_NS (600 * NS_PER_SECOND)

static int
join_examinations(struct request *request, struct reply *reply,
		  struct error *error)
{
	const struct fanout *fanout = request->state;
	json_t *all = json_pack("[{so}]", "warnings",
				report_warnings_to_json(&fanout->notes));
	all = json_with_items(all, fanout_bodies(fanout));
	return reply_json(reply, diagnosis_conclude(all), error);
}

int
group_answer_diagnosis(struct request *request, struct reply *reply,
		       struct error *error)
{
	(void)reply;
	struct diagnosis_options parsed;
	if (diagnosis_options_parse(request_options(request), &parsed, error) !=
	    0)
		return -1;
	json_t *options =
		fanout_with_reader(request, json_copy(request->values));
	/* With one id, the members' evidence opens as one profile. */
	if (parsed.duration_ns != 0)
		json_object_set_new(
			json_object_get(options, "group"), "id",
			json_integer(
				++request->settings->group->page->latest_id));
	return fanout_begin(request, options,
			    parsed.duration_ns +
				    parsed.takes_snapshots * SNAPSHOTS_NS,
			    join_examinations, error);
}
