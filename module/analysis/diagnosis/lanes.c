/* Reads what labels say of a sample's thread and request. Any thread. */
#include "analysis/diagnosis/lanes.h"

#include <string.h>

#include "base/memory.h"
#include "base/util.h"

static void
note_label(const struct profile *profile, const struct profile_label *label,
	   struct lane_key *lane, struct label_facts *facts)
{
	const char *key = profile_string(profile, label->key),
		   *value = profile_string(profile, label->value);
	if (strcmp(key, "server") == 0) {
		lane->server = label->value;
	} else if (strcmp(key, "worker") == 0) {
		lane->worker = label->value;
	} else if (strcmp(key, "thread") == 0) {
		lane->thread = label->value;
	} else if (strcmp(key, LABEL_REQUEST) == 0 ||
		   strcmp(key, LABEL_QUICK) == 0) {
		facts->request = label->value;
		facts->is_quick = strcmp(key, LABEL_QUICK) == 0;
	} else if (strcmp(key, "phase") == 0) {
		facts->is_task = true;
		facts->is_request |= strcmp(value, "timer") != 0 &&
				     strcmp(value, "init_worker") != 0;
	} else if (strcmp(key, "fiber") == 0) {
		facts->is_task = true;
	} else {
		facts->is_task = true;
		/* A timer has the location in which it was made. */
		facts->is_request |= strcmp(key, "location") != 0;
		facts->route += hash_mix(hash_mix(0, label->key), label->value);
	}
}

static bool
read_labels(struct lanes *lanes, const struct profile *profile)
{
	lanes->labels[0].lane =
		table_intern(&lanes->all, &(struct lane_key){0});
	for (uint32_t id = 1; id <= profile->labels.count; id++) {
		const struct profile_label *label = profile_label(profile, id);
		struct label_facts facts = lanes->labels[label->rest];
		if (facts.lane == 0)
			return false;
		struct lane_key key =
			((struct lane *)table_row(&lanes->all, facts.lane))
				->key;
		note_label(profile, label, &key, &facts);
		facts.lane = table_intern(&lanes->all, &key);
		lanes->labels[id] = facts;
	}
	return true;
}

bool
lanes_create(struct lanes *lanes, const struct profile *profile)
{
	*lanes = (struct lanes){
		TABLE_OF(struct lane_key, struct lane),
		memory_new(profile->labels.count + 1, sizeof(*lanes->labels)),
		(double)profile->report.duration_ns /
			(double)profile->report.interval_ns};
	if (lanes->labels == NULL || !read_labels(lanes, profile))
		return false;
	for (uint32_t i = 0; i < profile->sample_count; i++) {
		const struct profile_sample *sample = &profile->samples[i];
		const struct label_facts *facts =
			&lanes->labels[sample->labels];
		if (facts->lane == 0)
			return false;
		struct lane *lane = table_row(&lanes->all, facts->lane);
		uint64_t running =
			state_is_wait(sample->state) ? 0 : sample->count;
		lane->states[sample->state] += sample->count;
		lane->running += running;
		lane->in_requests += facts->is_request ? running : 0;
	}
	/* A file that has no duration may have been busy throughout. */
	if (lanes->capacity == 0)
		lanes->capacity = (double)profile_total(profile);
	return true;
}

void
lanes_destroy(struct lanes *lanes)
{
	table_clear(&lanes->all);
	memory_free(lanes->labels);
}
