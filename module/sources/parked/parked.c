/*
 * The source of parked requests. The thread ljprof-parked goes round the tasks,
 * a batch at each tick, and scales the batch up to all of them. The VM's thread
 * does nothing for it.
 */
#include "sources/parked/parked.h"
#include "base/clock.h"
#include "base/pages.h"
#include "base/util.h"
#include "reading/labels/coroutine_labels.h"
#include "session/sampler/sampler.h"
#include "sources/parked/task_cache.h"
#include "sources/parked/tasks.h"

#define PERIOD_MIN_NS NS_PER_MS

/** A batch is sized to take this part of the period, or this long at most. */
enum { PERIOD_PARTS = 20 };
#define SLICE_MAX_NS NS_PER_MS

/**
 * No batch could follow so many closely, so it only has to keep the shares
 * right. Like tasks lie together in the list, so a round skips most of them, to
 * reach the end within a second or so.
 */
enum {
	MANY_TASKS = 1000,
	PARTS_FOR_MANY = 100,
	BATCH_SIZE_MIN_FOR_MANY = 4,
	TASKS_PER_STRIDE = 400,
	STRIDE_MAX = 31
};

enum { BATCH_SIZE_MIN = 16, TASKS_MAX = 1 << 20 };

/** Only the first VM has this source. */
static struct parked {
	struct background watcher;
	/** The watcher ends at 0, and not at a gate that may open again. */
	_Atomic int64_t interval_ns;
	/** Guards the rest. */
	struct gate gate;
	/** The last tick, and the start of the present pass over all tasks. */
	int64_t ticked_ns, began_ns;
	/** How many tasks exist, have come in this round, and fit in a tick. */
	uint32_t task_count, passed_count, batch_size;
	/** A round takes the tasks whose place modulo `stride` is `phase`. */
	uint32_t stride, phase;
	struct task_cursor cursor;
	struct task_cache *cache;
	uint64_t random;
} state;

static void
sample_task(struct sampler *sampler, const struct vm *vm, uintptr_t key,
	    int64_t weight)
{
	struct recorder *recorder = sampler->recorders[SOURCE_PARKED];
	struct task_cache *cache = state.cache;
	struct sample_facts facts;
	struct task task;
	if (!tasks_look(vm, key, &task) || task.is_redundant ||
	    (task.is_background && label_table_of(vm->global) == NULL))
		return;
	bool is_known = task_cache_recall(cache, &task, recorder, &facts);
	if (!is_known &&
	    !tasks_record(vm, &task, sampler->walkers[SOURCE_PARKED], recorder,
			  &facts))
		return;
	if (!is_known && !recorder->is_incomplete)
		task_cache_add(cache, &task, recorder, facts);
	if (recorder->labels.host.request != 0)
		recorder_send(recorder, facts, clock_ns(CLOCK_MONOTONIC),
			      weight);
}

static uint32_t
count_tasks(const struct vm *vm)
{
	struct task_cursor cursor = {0};
	uint32_t count = 0;
	while (count < TASKS_MAX && tasks_next(vm, &cursor) != 0)
		count++;
	return count;
}

static void
begin_round(struct sampler *sampler)
{
	struct parked *parked = &state;
	parked->task_count = parked->passed_count;
	if (++parked->phase >= parked->stride) {
		sampler->recorders[SOURCE_PARKED]->channel.covered_ns =
			parked->began_ns;
		parked->began_ns = clock_ns(CLOCK_MONOTONIC);
		parked->phase = 0;
	}
	parked->passed_count = 0;
	parked->cursor = (struct task_cursor){0};
}

/** A late tick takes more, or a few tasks would stand for all of its delay. */
static uint32_t
batch_size_after(const struct parked *parked, int64_t elapsed_ns)
{
	int64_t periods = elapsed_ns / MAX(parked->interval_ns, PERIOD_MIN_NS);
	return MAX(MIN(periods * parked->batch_size,
		       parked->task_count / parked->stride),
		   parked->batch_size);
}

/** Returns how many tasks it has taken. A batch never has one task twice. */
static uint32_t
sample_batch(struct sampler *sampler, const struct vm *vm, int64_t elapsed_ns)
{
	struct parked *parked = &state;
	uint32_t size = batch_size_after(parked, elapsed_ns), taken = 0;
	bool takes_all = parked->task_count < size;
	int64_t weight =
		takes_all ? elapsed_ns : elapsed_ns * parked->task_count / size;
	bool may_wrap = !takes_all && parked->passed_count > 0;
	if (takes_all) {
		parked->cursor = (struct task_cursor){0};
		parked->passed_count = 0;
		parked->began_ns = clock_ns(CLOCK_MONOTONIC);
		/* A few may have come since the last count. */
		size *= 2;
	}
	while (taken < size) {
		uintptr_t key = tasks_next(vm, &parked->cursor);
		if (key != 0) {
			if (parked->passed_count++ % parked->stride !=
			    parked->phase)
				continue;
			sample_task(sampler, vm, key, MAX(weight, 1));
			taken++;
			continue;
		}
		begin_round(sampler);
		if (!may_wrap || parked->task_count < size)
			break;
		may_wrap = false;
	}
	return taken;
}

static void
tick(struct sampler *sampler, int64_t period_ns)
{
	struct parked *parked = &state;
	struct vm vm = sampler->target.vm;
	vm.mode = PEEK_BY_SYSCALL;
	if (parked->batch_size == 0 ||
	    parked->passed_count > parked->task_count + parked->task_count / 8)
		parked->task_count = count_tasks(&vm);
	bool has_many = parked->task_count > MANY_TASKS;
	uint32_t least = has_many ? BATCH_SIZE_MIN_FOR_MANY : BATCH_SIZE_MIN;
	int64_t slice_ns =
		MIN(period_ns / (has_many ? PARTS_FOR_MANY : PERIOD_PARTS),
		    SLICE_MAX_NS);
	parked->batch_size = MAX(parked->batch_size, least);
	parked->stride = has_many ? MIN(parked->task_count / TASKS_PER_STRIDE,
					STRIDE_MAX) |
					    1
				  : 1;
	parked->phase %= parked->stride;
	int64_t now = clock_ns(CLOCK_MONOTONIC),
		cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	uint32_t taken = sample_batch(sampler, &vm, now - parked->ticked_ns);
	parked->ticked_ns = now;
	int64_t fitting = taken * slice_ns /
			  MAX(clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns, 1);
	/* Slowly upwards: a task that has run costs many that have not. */
	if (taken >= least)
		parked->batch_size =
			MAX(MIN(fitting, parked->batch_size * 5 / 4), least);
}

static int64_t
parked_step(void *argument)
{
	struct sampler *sampler = argument;
	struct parked *parked = &state;
	int64_t delay =
		parked->interval_ns != 0 ? PERIOD_MIN_NS : BACKGROUND_DONE;
	if (gate_enter(&parked->gate)) {
		int64_t period_ns = MAX(parked->interval_ns, PERIOD_MIN_NS);
		tick(sampler, period_ns);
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
	(void)sampler;
	struct error ignored;
	struct parked *parked = &state;
	labels_mark_requests = false;
	pages_unmap(parked->cache, sizeof(*parked->cache));
	parked->cache = NULL;
	state.interval_ns = 0;
	/* It may be asleep for a long interval. */
	background_wake(&parked->watcher, &ignored);
}

static int
parked_start(struct sampler *sampler, const struct sampling *sampling,
	     struct error *error)
{
	struct parked *parked = &state;
	parked->cache = pages_map(sizeof(*parked->cache));
	if (parked->cache == NULL)
		return error_out_of_memory(error);
	sampler->recorders[SOURCE_PARKED]->salt =
		sampler->recorders[SOURCE_CPU]->salt;
	parked->interval_ns = sampling->interval;
	parked->ticked_ns = parked->began_ns = clock_ns(CLOCK_MONOTONIC);
	parked->passed_count = parked->batch_size = 0;
	parked->cursor = (struct task_cursor){0};
	if (parked->watcher.step == NULL)
		parked->watcher = (struct background){
			"ljprof-parked", parked_step, .argument = sampler};
	sampler->gates[SOURCE_PARKED] = &parked->gate;
	labels_mark_requests = parked->gate.is_open = true;
	if (background_wake(&parked->watcher, error) == 0)
		return 0;
	parked->gate.is_open = false;
	parked_stop(sampler);
	return -1;
}

static int
parked_change(struct sampler *sampler, const struct sampling *sampling,
	      struct error *error)
{
	(void)sampler;
	state.interval_ns = sampling->interval;
	return background_wake(&state.watcher, error);
}

void
parked_after_fork(void)
{
	state = (struct parked){0};
	labels_mark_requests = false;
}

const struct source source_parked = {parked_start, parked_stop,
				     .change = parked_change};
