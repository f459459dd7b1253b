/* Reads what labels say of a sample's thread and request. Any thread. */
#include "analysis/diagnosis/threads.h"

#include <string.h>

#include "base/memory.h"
#include "base/util.h"

static void
note_label(const struct profile *profile, const struct profile_label *label,
	   struct thread_key *load, struct label_facts *facts)
{
	const char *key = profile_string(profile, label->key),
		   *value = profile_string(profile, label->value);
	if (strcmp(key, "server") == 0) {
		load->server = label->value;
	} else if (strcmp(key, "worker") == 0) {
		load->worker = label->value;
	} else if (strcmp(key, "thread") == 0) {
		load->thread = label->value;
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
read_labels(struct threads *threads, const struct profile *profile)
{
	threads->labels[0].load =
		table_intern(&threads->all, &(struct thread_key){0});
	for (uint32_t id = 1; id <= profile->labels.count; id++) {
		const struct profile_label *label = profile_label(profile, id);
		struct label_facts facts = threads->labels[label->rest];
		if (facts.load == 0)
			return false;
		struct thread_key key = ((struct thread_load *)table_row(
						 &threads->all, facts.load))
						->key;
		note_label(profile, label, &key, &facts);
		facts.load = table_intern(&threads->all, &key);
		threads->labels[id] = facts;
	}
	return true;
}

bool
threads_create(struct threads *threads, const struct profile *profile)
{
	*threads = (struct threads){
		TABLE_OF(struct thread_key, struct thread_load),
		memory_new(profile->labels.count + 1, sizeof(*threads->labels)),
		(double)profile->report.duration_ns /
			(double)profile->report.interval_ns};
	if (threads->labels == NULL || !read_labels(threads, profile))
		return false;
	for (uint32_t i = 0; i < profile->sample_count; i++) {
		const struct profile_sample *sample = &profile->samples[i];
		const struct label_facts *facts =
			&threads->labels[sample->labels];
		if (facts->load == 0)
			return false;
		struct thread_load *load =
			table_row(&threads->all, facts->load);
		uint64_t running =
			state_is_wait(sample->state) ? 0 : sample->count;
		load->states[sample->state] += sample->count;
		load->running += running;
		load->in_requests += facts->is_request ? running : 0;
	}
	/* A file that has no duration may have been busy throughout. */
	if (threads->capacity == 0)
		threads->capacity = (double)profile_total(profile);
	return true;
}

void
threads_destroy(struct threads *threads)
{
	table_clear(&threads->all);
	memory_free(threads->labels);
}
