/*
 * The source of parked requests. The thread ljprof-parked goes round the tasks,
 * as far at each tick as a small share of the interval allows, and each sighting
 * stands for the time that a round takes. The VM's thread does nothing for it.
 */
#include "base/clock.h"
#include "base/pages.h"
#include "base/util.h"
#include "labels/coroutine_labels.h"
#include "sampler/sampler.h"
#include "sampler/task_cache.h"
#include "sampler/tasks.h"

#define PERIOD_MIN_NS NS_PER_MS

/** A tick takes at most this part of the period, or else this long. */
enum { PERIOD_PARTS = 20 };
#define SLICE_MAX_NS NS_PER_MS

/** The clock of CPU time is a system call, so it is read only now and then. */
enum { LOOKS_PER_CHECK = 8, WALK_AS_LOOKS = 4 };

/** Returns what that has cost, in looks. */
static int
sample_task(struct sampler *sampler, const struct vm *vm, uintptr_t key, int64_t weight)
{
	struct recorder *recorder = sampler->recorders[SOURCE_PARKED];
	struct task_cache *cache = sampler->parked.cache;
	struct sample_facts facts;
	struct task task;
	if (!tasks_look(vm, key, &task) || (task.is_background && label_table_of(vm->global) == NULL))
		return 1;
	bool is_known = task_cache_recall(cache, &task, recorder, &facts);
	if (!is_known && !tasks_record(vm, &task, sampler->walkers[SOURCE_PARKED], recorder, &facts))
		return WALK_AS_LOOKS;
	if (!is_known && !recorder->is_incomplete)
		task_cache_add(cache, &task, recorder, facts);
	if (recorder->labels.host.request != 0)
		recorder_send(recorder, facts, clock_ns(CLOCK_MONOTONIC), weight);
	return is_known ? 1 : WALK_AS_LOOKS;
}

static void
go_on_round(struct sampler *sampler, int64_t slice_ns)
{
	struct parked *parked = &sampler->parked;
	struct vm vm = sampler->target.vm;
	vm.mode = PEEK_BY_SYSCALL;
	if (!parked->is_in_round) {
		int64_t now = clock_ns(CLOCK_MONOTONIC);
		parked->round_ns = MAX(now - parked->began_ns, 1);
		parked->began_ns = now;
		parked->cursor = (struct task_cursor){0};
	}
	int64_t end = clock_ns(CLOCK_THREAD_CPUTIME_ID) + slice_ns;
	do {
		for (int cost = 0; cost < LOOKS_PER_CHECK;) {
			uintptr_t key = tasks_next(&vm, &parked->cursor);
			parked->is_in_round = key != 0;
			if (key == 0) {
				sampler->recorders[SOURCE_PARKED]->channel.covered_ns = parked->began_ns;
				return;
			}
			cost += sample_task(sampler, &vm, key, parked->round_ns);
		}
	} while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < end);
}

static int64_t
parked_step(void *argument)
{
	struct sampler *sampler = argument;
	struct parked *parked = &sampler->parked;
	int64_t delay = BACKGROUND_DONE;
	if (gate_enter(&parked->gate)) {
		int64_t period_ns = MAX(parked->interval_ns, PERIOD_MIN_NS);
		go_on_round(sampler, MIN(period_ns / PERIOD_PARTS, SLICE_MAX_NS));
		/* At random, so as not to keep step with the host's timers. */
		parked->random = hash_mix(parked->random, 1);
		delay = period_ns / 2 + (int64_t)(parked->random % period_ns);
	}
	gate_leave(&parked->gate);
	return delay;
}

static void
parked_stop(struct sampler *sampler)
{
	struct error ignored;
	struct parked *parked = &sampler->parked;
	gate_close(&parked->gate);
	labels_mark_requests = false;
	pages_unmap(parked->cache, sizeof(*parked->cache));
	parked->cache = NULL;
	/* It may be asleep for a long interval. */
	background_wake(&parked->watcher, &ignored);
}

static int
parked_start(struct sampler *sampler, const struct sampling *sampling, struct error *error)
{
	struct parked *parked = &sampler->parked;
	parked->cache = pages_map(sizeof(*parked->cache));
	if (parked->cache == NULL)
		return error_out_of_memory(error);
	sampler->recorders[SOURCE_PARKED]->salt = sampler->recorders[SOURCE_CPU]->salt;
	parked->interval_ns = sampling->interval;
	parked->began_ns = clock_ns(CLOCK_MONOTONIC);
	parked->is_in_round = false;
	if (parked->watcher.step == NULL)
		parked->watcher = (struct background){"ljprof-parked", parked_step, .argument = sampler};
	labels_mark_requests = parked->gate.is_open = true;
	if (background_wake(&parked->watcher, error) == 0)
		return 0;
	parked_stop(sampler);
	return -1;
}

static void
parked_after_fork(struct sampler *sampler)
{
	(void)sampler;
	labels_mark_requests = false;
}

const struct source source_parked = {parked_start, parked_stop, .after_fork = parked_after_fork};
