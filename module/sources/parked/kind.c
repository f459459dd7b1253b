/* Takes each parked task's stack through the store, which names the frames. */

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

struct task_dump {
	struct vm vm;
	struct recorder *recorder;
	struct walker *walker;
	/** The keys of the tasks that have come. */
	struct table seen;
	/** NULL and 0, unless the VM is in another process, or one of many. */
	const struct peek_process *process;
	pid_t worker;
};

/** One that keeps moving is not parked. */
static void
count_task(struct task_dump *dump, uintptr_t key)
{
	struct task task;
	struct sample_facts facts;
	for (int i = 0; i < TRIES_MAX && tasks_look(&dump->vm, key, &task);
	     i++) {
		if (!tasks_record(&dump->vm, &task, dump->walker,
				  dump->recorder, &facts))
			continue;
		dump->recorder->labels.host.worker = dump->worker;
		/* A coroutine abandoned inside a scope may be used anew. */
		if (current_host != NULL || dump->recorder->labels.count > 0)
			recorder_send(dump->recorder, facts,
				      clock_ns(CLOCK_MONOTONIC), WEIGHT_ONCE);
		return;
	}
}

/** False for no memory. */
static bool
count_tasks(struct task_dump *dump)
{
	struct task_cursor cursor = {0};
	uintptr_t key;
	bool has_room = true;
	peek_from(dump->process);
	for (int i = 0; has_room && i < LOOKS_MAX &&
			(key = tasks_next(&dump->vm, &cursor)) != 0;
	     i++) {
		uint32_t known = dump->seen.count,
			 id = table_intern(&dump->seen, &key);
		has_room = id != 0;
		if (id > known)
			count_task(dump, key);
		if (i % TASKS_PER_COLLECTION != 0)
			continue;
		peek_from(NULL);
		store_lock(&session.store);
		store_collect(&session.store);
		store_unlock(&session.store);
		peek_from(dump->process);
	}
	peek_from(NULL);
	return has_room;
}

static int
count_in_vm(const struct vm *vm, const struct peek_process *memory,
	    pid_t worker, void *argument)
{
	struct task_dump *dump = argument;
	dump->process = memory;
	dump->worker = worker;
	dump->walker->vm = dump->vm = *vm;
	memset(&dump->walker->unwinder, 0, sizeof(dump->walker->unwinder));
	table_clear(&dump->seen);
	return count_tasks(dump) ? 0 : -1;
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
take(struct task_dump *dump, const struct target *target,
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
	recorder_restart(dump->recorder, clock_ns(CLOCK_MONOTONIC));
	open_window(window, &dump->recorder->channel, target);
	int status =
		subject->visit_vms(target, count_in_vm, dump) == 0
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
take_dump(const struct query *query, struct profile *profile,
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
	struct task_dump dump = {.recorder = recorder_new(SOURCE_OF_PARKED),
				 pages_map(sizeof(struct walker)),
				 .seen = TABLE_OF(uintptr_t, uintptr_t)};
	target.vm.mode = target_is_this_thread(&target)
				 ? signal_chain_peek_mode_here()
				 : PEEK_BY_SYSCALL;
	lock_take(&session.task_dump_lock);
	status = dump.recorder != NULL && dump.walker != NULL
			 ? take(&dump, &target, profile, error)
			 : error_out_of_memory(error);
	lock_release(&session.task_dump_lock);
	pages_unmap(dump.recorder, sizeof(*dump.recorder));
	pages_unmap(dump.walker, sizeof(*dump.walker));
	table_clear(&dump.seen);
	return status;
}

const struct kind kind_parked = {
	.name = "parked",
	.query_options = OPTIONS(QUERY_OPTIONS),
	/* It fills the ring of its one source by itself. */
	.sources = (const struct source *const[]){NULL},
	.needs_first_vm = true,
	.departure = DEPARTURE_NONE,
	.take = take_dump,
	.after_fork = parked_after_fork,
};
