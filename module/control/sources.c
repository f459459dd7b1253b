/* Starts and stops what takes samples. Any thread. */
#include "control/sources.h"

#include <errno.h>
#include <stdlib.h>

#include "base/util.h"
#include "sampler/allocations.h"
#include "sampler/waits.h"
#include "signal/chain.h"
#include "store/heap_sites.h"

enum { MEMORY_MB_DEFAULT = 32, MEMORY_MB_MAX = 4096 };

static const struct engine *const engines[ENGINE_COUNT + 1] = {
	[ENGINE_ASYNC] = &engine_async,
	[ENGINE_JIT_PROFILE] = &engine_jit_profile};

static bool
needs_source(const struct window *window, enum record_source source)
{
	if (window_kind(window) == KIND_HEAP)
		return source == SOURCE_HEAP;
	return source == SOURCE_CPU ||
	       (source == SOURCE_WAITS &&
		window->report.clock == PROFILE_CLOCK_WALL);
}

int
sources_prepare(const struct window *window, struct error *error)
{
	const char *setting = getenv("LJPROF_MEMORY_MB");
	char *end = NULL;
	long megabytes =
		setting != NULL ? strtol(setting, &end, 10) : MEMORY_MB_DEFAULT;
	if (megabytes < 1 || megabytes > MEMORY_MB_MAX ||
	    (end != NULL && *end != '\0'))
		return error_set(error, EINVAL,
				 "LJPROF_MEMORY_MB is '%.40s', but must be a "
				 "whole number from 1 to %d",
				 setting, MEMORY_MB_MAX);
	pthread_mutex_lock(&session.store.lock);
	session.store.budget.limit = (size_t)megabytes << 20;
	int status = 0;
	for (int source = 0; source < SOURCE_COUNT; source++) {
		struct recorder **recorder = &session.recorders[source];
		if (*recorder == NULL && needs_source(window, source) &&
		    (*recorder = recorder_new(source)) == NULL)
			status = error_out_of_memory(error);
	}
	pthread_mutex_unlock(&session.store.lock);
	return status;
}

void
sources_stop(void)
{
	if (engines[session.engine] != NULL)
		engines[session.engine]->stop();
	waits_stop();
	session.engine = ENGINE_COUNT;
	session.wait_interval_ns = INT64_MAX;
}

static void
include(struct sampling wanted[SOURCE_COUNT], const struct window *window)
{
	for (int source = 0; source < SOURCE_COUNT; source++) {
		if (!needs_source(window, source))
			continue;
		wanted[source].interval_ns = MIN(wanted[source].interval_ns,
						 window->report.interval_ns);
		wanted[source].wants_frames |=
			window->report.mode != MODE_COUNTERS;
	}
}

static int
adjust_engine(enum profile_engine engine, const struct sampling *wanted,
	      struct error *error)
{
	if (session.engine == engine &&
	    wanted->interval_ns == session.sampling.interval_ns &&
	    wanted->wants_frames == session.sampling.wants_frames)
		return 0;
	bool was_sampling = session.engine != ENGINE_COUNT;
	sources_stop();
	if (wanted->interval_ns == INT64_MAX || engines[engine] == NULL)
		return 0;
	if (!was_sampling)
		recorder_restart(wanted->recorder, ++session.run_count);
	session.sampling = *wanted;
	session.shortfall.code = 0;
	if (engines[engine]->start(wanted, &session.shortfall, error) != 0)
		return -1;
	session.engine = engine;
	return 0;
}

static int
adjust_waits(const struct sampling *wanted, struct error *error)
{
	if (wanted->interval_ns == session.wait_interval_ns)
		return 0;
	waits_stop();
	session.wait_interval_ns = wanted->interval_ns;
	if (wanted->interval_ns == INT64_MAX)
		return 0;
	recorder_restart(wanted->recorder, session.sampling.recorder->salt);
	if (waits_start(wanted, &session.sampling.recorder->channel, error) ==
	    0)
		return 0;
	session.wait_interval_ns = INT64_MAX;
	return -1;
}

int
sources_adjust(enum profile_engine engine, const struct window *added,
	       struct error *error)
{
	struct sampling wanted[SOURCE_COUNT];
	for (int source = 0; source < SOURCE_COUNT; source++)
		wanted[source] = (struct sampling){&session.target,
						   session.recorders[source],
						   INT64_MAX, false};
	if (added != NULL)
		include(wanted, added);
	pthread_mutex_lock(&session.store.lock);
	for (const struct window *window = session.store.windows;
	     window != NULL; window = window->next) {
		if (window->report.running)
			include(wanted, window);
	}
	pthread_mutex_unlock(&session.store.lock);
	if (adjust_engine(engine, &wanted[SOURCE_CPU], error) != 0)
		return -1;
	return adjust_waits(&wanted[SOURCE_WAITS], error);
}

int
sources_check(struct error *error)
{
	/* Without the dispatcher, each sampled allocation would be slow. */
	if (session.samples_heap)
		signal_chain_refresh();
	const struct engine *engine = engines[session.engine];
	return engine != NULL ? engine->check(error) : 0;
}

int
sources_start_heap(const struct window *window, struct error *error)
{
	struct recorder *recorder = session.recorders[SOURCE_HEAP];
	/* What an earlier run left in the ring names blocks that are gone. */
	pthread_mutex_lock(&session.store.lock);
	store_collect(&session.store, &recorder->channel);
	pthread_mutex_unlock(&session.store.lock);
	recorder_restart(recorder, ++session.run_count);
	return allocations_start(&session.target, recorder,
				 window->report.interval_ns, error);
}

struct blocks *
sources_watch_heap(struct window *window)
{
	if (allocations_are_displaced())
		report_warn(&window->report,
			    "the host has replaced the VM's allocator, so "
			    "allocations and frees may be missing; start the "
			    "heap profile anew");
	return allocations_blocks();
}

void
sources_freeze_heap(struct window *window)
{
	if (session.store.blocks != NULL)
		heap_weigh_live(window, session.store.blocks);
	session.store.blocks = NULL;
}
