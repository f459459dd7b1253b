/* Takes each parked task's stack through the store, which names the frames. */

#include <stdlib.h>
#include <string.h>

#include "base/pages.h"
#include "reading/probe/probe.h"
#include "reading/signal/chain.h"
#include "session/interfaces/subject.h"
#include "session/memory_cap.h"
#include "session/query.h"
#include "session/session.h"
#include "session/store/collect.h"
#include "session/store/export.h"
#include "sources/parked/parked.h"
#include "sources/parked/tasks.h"

enum { TRIES_MAX = 3, TASKS_PER_COLLECTION = 32, LOOKS_MAX = 1 << 22 };

struct census {
	struct vm vm;
	struct recorder *recorder;
	struct walker *walker;
	/** The keys of the tasks that have come. */
	struct table seen;
	/** NULL and 0, unless the VM is in another process, or one of several.
	 */
	const struct peek_process *process;
	pid_t worker;
};

/** One that keeps moving is not parked. */
static void
count_task(struct census *census, uintptr_t key)
{
	struct task task;
	struct sample_facts facts;
	for (int i = 0; i < TRIES_MAX && tasks_look(&census->vm, key, &task);
	     i++) {
		if (!tasks_record(&census->vm, &task, census->walker,
				  census->recorder, &facts))
			continue;
		census->recorder->labels.host.worker = census->worker;
		/* A coroutine may have been abandoned inside a scope, and used
		 * anew. */
		if (current_host != NULL || census->recorder->labels.count > 0)
			recorder_send(census->recorder, facts,
				      clock_ns(CLOCK_MONOTONIC), WEIGHT_ONCE);
		return;
	}
}

/** False for no memory. */
static bool
count_tasks(struct census *census)
{
	struct task_cursor cursor = {0};
	uintptr_t key;
	bool has_room = true;
	peek_from(census->process);
	for (int i = 0; has_room && i < LOOKS_MAX &&
			(key = tasks_next(&census->vm, &cursor)) != 0;
	     i++) {
		uint32_t known = census->seen.count,
			 id = table_intern(&census->seen, &key);
		has_room = id != 0;
		if (id > known)
			count_task(census, key);
		if (i % TASKS_PER_COLLECTION != 0)
			continue;
		peek_from(NULL);
		store_lock(&session.store);
		store_collect(&session.store);
		store_unlock(&session.store);
		peek_from(census->process);
	}
	peek_from(NULL);
	return has_room;
}

static int
count_in_vm(const struct vm *vm, const struct peek_process *memory,
	    pid_t worker, void *argument)
{
	struct census *census = argument;
	census->process = memory;
	census->worker = worker;
	census->walker->vm = census->vm = *vm;
	memset(&census->walker->unwinder, 0, sizeof(census->walker->unwinder));
	table_clear(&census->seen);
	return count_tasks(census) ? 0 : -1;
}

static void
open_window(struct window *window, struct channel *channel,
	    const struct target *target)
{
	window->reader_count = 1;
	window->is_private = true;
	store_lock(&session.store);
	session.store.channels[SOURCE_OF_PARKED] = channel;
	window_open(window, target->cpu_clock, 0);
	store_add_window(&session.store, window);
	window_update(window);
	/* It starts no source, and yet keeps its labels from being recycled. */
	window->report.running = false;
	window->report.duration_ns = SECONDS_MAX * NS_PER_SECOND;
	window->end[SOURCE_OF_PARKED] = UINT64_MAX;
	store_unlock(&session.store);
}

static void
close_window(struct window *window)
{
	struct store *store = &session.store;
	struct error ignored;
	store_lock(store);
	store_await_rows(store);
	store->channels[SOURCE_OF_PARKED] = NULL;
	store->epochs[SOURCE_OF_PARKED] = 0;
	store_remove_window(store, window);
	store_unlock(store);
	worker_submit(&session.upkeep, 0, &ignored);
}

static int
take(struct census *census, const struct target *target,
     struct profile *profile, struct error *error)
{
	struct window *window =
		window_new(&(struct report){.origin = ORIGIN_PARKED,
					    .running = true,
					    .mode = MODE_STACK,
					    .interval_ns = 1,
					    .type = "parked",
					    .unit = "count"});
	if (window == NULL)
		return error_out_of_memory(error);
	/* A file may have been loaded anew since the last time. */
	recorder_restart(census->recorder, clock_ns(CLOCK_MONOTONIC));
	open_window(window, &census->recorder->channel, target);
	int status =
		subject->visit_vms(target, count_in_vm, census) == 0
			? store_export(&session.store, window,
				       &(struct window_mark){0}, profile, error)
			: error_out_of_memory(error);
	close_window(window);
	/* In a group, an id of 0 would mean that the member has no profile. */
	profile->report.id = UINT32_MAX;
	profile->report.duration_ns = 0;
	for (uint32_t i = 0; i < profile->sample_count; i++)
		profile->samples[i].time_ms = 0;
	return status == 0 && profile->failed ? error_out_of_memory(error)
					      : status;
}

static int
census_take(const struct query *query, struct profile *profile,
	    struct error *error)
{
	(void)query;
	lock_take(&session.lock);
	struct target target = session.sampler.target;
	int status = memory_cap_apply(&session.store, error);
	lock_release(&session.lock);
	if (status != 0 || vm_probed_layout(error) == NULL)
		return -1;
	if (subject->check(ABILITY_LIST_TASKS, &target, error) != 0)
		return -1;
	struct census census = {.recorder = recorder_new(SOURCE_OF_PARKED),
				pages_map(sizeof(struct walker)),
				.seen = TABLE_OF(uintptr_t, uintptr_t)};
	target.vm.mode = target_is_this_thread(&target)
				 ? signal_chain_peek_mode_here()
				 : PEEK_BY_SYSCALL;
	lock_take(&session.census_lock);
	status = census.recorder != NULL && census.walker != NULL
			 ? take(&census, &target, profile, error)
			 : error_out_of_memory(error);
	lock_release(&session.census_lock);
	pages_unmap(census.recorder, sizeof(*census.recorder));
	pages_unmap(census.walker, sizeof(*census.walker));
	table_clear(&census.seen);
	return status;
}

const struct kind kind_parked = {
	.name = "parked",
	.query_options = OPTIONS(QUERY_OPTIONS),
	/* It fills the ring of its one source by itself. */
	.sources = (const struct source *const[]){NULL},
	.needs_first_vm = true,
	.departure = DEPARTURE_NONE,
	.take = census_take,
	.after_fork = parked_after_fork,
};
