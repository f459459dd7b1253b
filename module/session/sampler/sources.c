/* The table of sources. Any thread. */
#include "session/sampler/sources.h"

#include <errno.h>

#include "base/pages.h"
#include "base/util.h"
#include "session/interfaces/subject.h"

/* A stop can be finished later, so its caller hardly waits. */
#define STOP_TIMEOUT_NS (100 * NS_PER_MS)
#define START_TIMEOUT_NS NS_PER_SECOND

/** The subject brings its sources. */
static const struct engine engine_ptrace;

const struct engine *const engines[ENGINE_COUNT] = {
	[ENGINE_ASYNC] = &engine_async,
	[ENGINE_JIT_PROFILE] = &engine_jit_profile,
	[ENGINE_SYSPROF] = &engine_sysprof,
	[ENGINE_PTRACE] = &engine_ptrace,
};

const struct source *
sources_find(enum record_source kind, enum profile_engine engine)
{
	const struct source *const sources[SOURCE_COUNT] = {
		[SOURCE_CPU] = &engines[engine]->source,
		[SOURCE_WAITS] = &source_waits,
		[SOURCE_PARKED] = &source_parked,
	};
	return sources[kind] != NULL ? sources[kind] : kinds_find_source(kind);
}

/** NULL if it is off. */
static const struct source *
source_for(enum record_source kind, const struct sampling *sampling)
{
	return sampling->interval != 0 ? subject->source(kind, sampling->engine)
				       : NULL;
}

void
sources_label_thread(struct sampler *sampler, bool is_wanted)
{
	static const enum record_source of_time[] = {SOURCE_CPU, SOURCE_WAITS,
						     SOURCE_PARKED};
	sampler->labels_thread = is_wanted;
	for (size_t i = 0; i < lengthof(of_time); i++) {
		struct recorder *recorder = sampler->recorders[of_time[i]];
		if (recorder != NULL)
			recorder->thread_name =
				is_wanted ? sampler->thread_name : NULL;
	}
}

static struct recorder *
new_recorder(const struct sampler *sampler, enum record_source kind)
{
	struct recorder *recorder = recorder_new(kind);
	if (recorder != NULL)
		recorder->channel.is_further = sampler->first != NULL;
	return recorder;
}

/** Before a source that has been off. */
static int
begin_run(struct sampler *sampler, enum record_source kind, struct error *error)
{
	if (sampler->recorders[kind] == NULL)
		sampler->recorders[kind] = new_recorder(sampler, kind);
	if (sampler->walkers[kind] == NULL)
		sampler->walkers[kind] = pages_map(sizeof(struct walker));
	if (sampler->recorders[kind] == NULL || sampler->walkers[kind] == NULL)
		return error_out_of_memory(error);
	/* VMs mostly run the same code, which one salt lets them share. */
	recorder_restart(sampler->recorders[kind],
			 sampler->first != NULL
				 ? sampler->first->recorders[SOURCE_CPU]->salt
				 : ++sampler->run_count);
	sources_label_thread(sampler, sampler->labels_thread);
	sampler->walkers[kind]->vm = sampler->target.vm;
	return 0;
}

/** False if someone is still inside its gate. It is then left stopping. */
static bool
stop(struct sampler *sampler, enum record_source kind, int64_t timeout_ns)
{
	const struct source *source = source_for(kind, &sampler->running[kind]);
	if (source == NULL)
		return true;
	if (source->detach != NULL && !sampler->is_stopping[kind])
		source->detach(sampler);
	struct gate *gate = sampler->gates[kind];
	sampler->is_stopping[kind] =
		gate != NULL && !gate_close_within(gate, timeout_ns);
	if (sampler->is_stopping[kind])
		return false;
	if (source->stop != NULL)
		source->stop(sampler);
	sampler->running[kind] = (struct sampling){0};
	sampler->gates[kind] = NULL;
	if (kind == SOURCE_CPU)
		sampler->shortfall.code = 0;
	return true;
}

static int
refuse_held(struct error *error)
{
	return error_set(error, EAGAIN,
			 "a thread has been held up inside the sampler for a "
			 "second, as by a debugger; try again");
}

static bool
has_frames(const struct sampling *sampling)
{
	return sampling->mode != MODE_COUNTERS;
}

/** Whether its samples would do for those who want the other. */
static bool
covers(const struct sampling *one, const struct sampling *other)
{
	return one->interval <= other->interval &&
	       has_frames(one) >= has_frames(other);
}

static int
change(struct sampler *sampler, enum record_source kind,
       const struct sampling *wanted, struct error *error)
{
	struct sampling *running = &sampler->running[kind];
	const struct source *source = source_for(kind, running);
	bool is_enough = covers(running, wanted);
	if (is_enough && covers(wanted, running))
		return 0;
	struct gate *gate = sampler->gates[kind];
	if (gate != NULL &&
	    !gate_close_within(gate, is_enough ? STOP_TIMEOUT_NS
					       : START_TIMEOUT_NS)) {
		gate->is_open = true;
		return is_enough ? 0 : refuse_held(error);
	}
	if (source->change == NULL) {
		if (!stop(sampler, kind, START_TIMEOUT_NS))
			return refuse_held(error);
		if (source->start(sampler, wanted, error) != 0)
			return -1;
	} else {
		int status = source->change(sampler, wanted, error);
		if (gate != NULL)
			gate->is_open = true;
		if (status != 0)
			return -1;
	}
	*running = *wanted;
	return 0;
}

static int
adjust(struct sampler *sampler, enum record_source kind,
       const struct sampling *wanted, struct error *error)
{
	const struct source *source = source_for(kind, wanted);
	if (source == NULL) {
		stop(sampler, kind,
		     sampler->is_stopping[kind] ? 0 : STOP_TIMEOUT_NS);
		return 0;
	}
	if (source == source_for(kind, &sampler->running[kind]) &&
	    !sampler->is_stopping[kind])
		return change(sampler, kind, wanted, error);
	if (!stop(sampler, kind, START_TIMEOUT_NS))
		return refuse_held(error);
	if (begin_run(sampler, kind, error) != 0 ||
	    source->start(sampler, wanted, error) != 0)
		return -1;
	sampler->running[kind] = *wanted;
	return 0;
}

int
sources_adjust(struct sampler *sampler,
	       const struct sampling wanted[SOURCE_COUNT], struct error *error)
{
	for (int kind = 0; kind < SOURCE_COUNT; kind++) {
		if (adjust(sampler, kind, &wanted[kind], error) != 0)
			return -1;
	}
	return 0;
}

int
sources_check(struct sampler *sampler, struct error *error)
{
	for (int kind = 0; kind < SOURCE_COUNT; kind++) {
		const struct source *source =
			source_for(kind, &sampler->running[kind]);
		if (sampler->is_stopping[kind])
			stop(sampler, kind, 0);
		else if (source != NULL && source->check != NULL &&
			 source->check(sampler, error) != 0)
			return -1;
	}
	return 0;
}

bool
sources_are_running(const struct sampler *sampler)
{
	for (int kind = 0; kind < SOURCE_COUNT; kind++) {
		if (sampler->running[kind].interval != 0)
			return true;
	}
	return false;
}

void
sources_after_fork(struct sampler *sampler)
{
	for (int kind = 0; kind < SOURCE_COUNT; kind++) {
		const struct source *source =
			source_for(kind, &sampler->running[kind]);
		if (source != NULL && source->after_fork != NULL)
			source->after_fork(sampler);
	}
	struct target target = sampler->target;
	*sampler = (struct sampler){0};
	if (target_is_this_thread(&target)) {
		sampler->target = target;
		target_note_thread(&sampler->target);
	}
}
