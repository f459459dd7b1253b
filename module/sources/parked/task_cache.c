/* A cache in which a newer entry simply takes an older one's place. */
#include "sources/parked/task_cache.h"

#include <string.h>

#include "base/util.h"

struct cached_sample {
	struct sample_labels labels;
	struct sample_facts facts;
	uint32_t frame_count;
	struct record_frame frames[];
};

static uint64_t
hash_text(uint64_t hash, const char *text)
{
	return hash_bytes(hash, text, strlen(text));
}

static uint64_t
hash_sample(const struct recorder *recorder, uint32_t frame_count)
{
	const struct sample_labels *labels = &recorder->labels;
	uint64_t hash = hash_bytes(0, recorder->frames,
				   frame_count * sizeof(*recorder->frames));
	hash = hash_bytes(hash, labels->pairs,
			  labels->count * sizeof(*labels->pairs));
	return hash_text(hash_text(hash_text(hash, labels->host.fiber),
				   labels->host.place),
			 labels->host.phase);
}

static size_t
place_of(const struct task *task)
{
	return hash_mix(0, task->key) % CACHED_TASKS_MAX;
}

void
task_cache_add(struct task_cache *cache, const struct task *task,
	       const struct recorder *recorder, struct sample_facts facts)
{
	const struct host_facts *host = &recorder->labels.host;
	/* Of a task that is no request, only that is worth knowing. */
	uint32_t frame_count = host->request != 0 ? recorder->frame_count : 0;
	size_t frames_size = frame_count * sizeof(*recorder->frames),
	       size = sizeof(struct cached_sample) + frames_size;
	if (cache->epoch != recorder->epoch ||
	    cache->size + size > CACHED_BYTES_MAX) {
		cache->epoch = recorder->epoch;
		cache->generation++;
		cache->size = 0;
	}
	uint64_t hash =
		frame_count > 0 ? hash_sample(recorder, frame_count) : 0;
	struct cached_stack *stack = &cache->stacks[hash % CACHED_STACKS_MAX];
	if (stack->generation != cache->generation || stack->hash != hash) {
		*stack = (struct cached_stack){hash, cache->generation,
					       cache->size};
		struct cached_sample *sample =
			(void *)(cache->bytes + cache->size);
		*sample = (struct cached_sample){recorder->labels, facts,
						 frame_count};
		memcpy(sample->frames, recorder->frames, frames_size);
		cache->size += size;
	}
	cache->tasks[place_of(task)] = (struct cached_task){
		hash_mix(hash_mix(0, task->key), task->version), host->request,
		host->started_ns, cache->generation, stack->offset};
}

bool
task_cache_recall(const struct task_cache *cache, const struct task *task,
		  struct recorder *recorder, struct sample_facts *facts)
{
	const struct cached_task *known = &cache->tasks[place_of(task)];
	recorder_clear(recorder);
	if (cache->epoch != recorder->epoch ||
	    known->generation != cache->generation ||
	    known->hash != hash_mix(hash_mix(0, task->key), task->version))
		return false;
	const struct cached_sample *sample =
		(const void *)(cache->bytes + known->offset);
	recorder->labels = sample->labels;
	recorder->labels.host.request = known->request;
	recorder->labels.host.started_ns = known->started_ns;
	recorder->frame_count = sample->frame_count;
	memcpy(recorder->frames, sample->frames,
	       sample->frame_count * sizeof(*sample->frames));
	*facts = sample->facts;
	return true;
}
