/* Turns sources on, gathers their evidence, and turns them off. The worker. */
#include "sources/diagnosis/watch.h"

#include <errno.h>
#include <stdio.h>

#include "analysis/diagnosis/diagnosis.h"
#include "session/interfaces/subject.h"
#include "session/session.h"
#include "session/store/export.h"
#include "sources/diagnosis/evidence_files.h"
#include "sources/heap/heap.h"
#include "sources/heap/native_allocations.h"
#include "sources/jit/compiler.h"
#include "sources/jit/recorder.h"
#include "sources/memory/memory.h"
#include "sources/requests/rows/request_list.h"
#include "sources/requests/rows/slow_requests.h"
#include "sources/retained/retained.h"

#define TICK_NS (100 * NS_PER_MS)

enum {
	WATCHES_MAX = 4,
	SAMPLES_MAX = 10000,
	HEAP_BYTES_PER_SAMPLE = 128 << 10,
	SLOW_REQUESTS_KEPT = 1000,
};

struct watch {
	struct job job;
	struct diagnosis_options options;
	uint32_t id;
	/** The job, and whoever waits for it. */
	_Atomic int owner_count;
	_Atomic bool is_hurried, is_over;
	/** 0 until the sources are on. */
	int64_t ends_at;
	/** It reads each that is not NULL. The heap's may be shared. */
	struct window *time, *requests, *heap;
	/** Where it has joined a heap profile that was running. */
	struct heap_mark *mark;
	uint32_t cycles_done;
	bool has_compiler;
	struct evidence evidence;
	json_t *result;
	struct error failure;
};

static _Atomic int watch_count;
static _Atomic uint32_t latest_id;

static struct window *
open_private(struct start_options options, struct error *error)
{
	options.mode = MODE_STACK;
	/* The other engines wait for the VM under the session's lock. */
	options.engine = ENGINE_ASYNC;
	options.is_private = true;
	return session_open(&options, error);
}

static int
open_time(struct watch *watch, int64_t interval_ns)
{
	struct start_options options = {ORIGIN_SCRAPE,
					.clock = PROFILE_CLOCK_WALL,
					.interval_ns = interval_ns};
	struct error cause;
	watch->time = open_private(options, &cause);
	if (watch->time != NULL)
		return 0;
	evidence_lacks(&watch->evidence, FINDING_BLOCKED, "%s", cause.message);
	options.clock = PROFILE_CLOCK_CPU;
	watch->time = open_private(options, &watch->failure);
	return watch->time != NULL ? 0 : -1;
}

static bool
may_look_for(enum finding_kind kind, struct error *cause)
{
	const char *reason = subject->hides(kind);
	if (reason != NULL)
		error_set(cause, ENOTSUP, "%s", reason);
	return reason == NULL;
}

static void
open_requests(struct watch *watch, int64_t interval_ns)
{
	struct error cause;
	if (may_look_for(FINDING_SLOW, &cause))
		watch->requests = open_private(
			(struct start_options){
				ORIGIN_REQUESTS, .clock = PROFILE_CLOCK_REQUEST,
				.interval_ns = interval_ns,
				.own = {[REQUESTS_SLOWER_THAN_NS] =
						SLOW_REQUEST_MS * NS_PER_MS,
					[REQUESTS_KEEP] = SLOW_REQUESTS_KEPT}},
			&cause);
	for (int kind = FINDING_WAITING;
	     watch->requests == NULL && kind <= FINDING_SLOW; kind++)
		evidence_lacks(&watch->evidence, kind, "%s", cause.message);
}

/** True if one was running. Without any, the rules just name no function. */
static bool
open_heap(struct watch *watch)
{
	struct error ignored;
	store_lock(&session.store);
	watch->heap = store_running_window(&session.store, KIND_HEAP);
	if (watch->heap != NULL)
		watch->heap->reader_count++;
	store_unlock(&session.store);
	if (watch->heap != NULL)
		return true;
	watch->heap = open_private(
		(struct start_options){
			ORIGIN_HEAP, .interval_ns = HEAP_BYTES_PER_SAMPLE,
			.own[HEAP_IS_NATIVE] =
				native_check_preload(&ignored) == 0},
		&ignored);
	return false;
}

static int
turn_on(struct watch *watch)
{
	int64_t duration_ns = watch->options.duration_ns;
	int64_t interval_ms = MAX(subject->cheap_interval_ms,
				  duration_ns / NS_PER_MS / SAMPLES_MAX);
	if (watch->options.takes_snapshots &&
	    retained_take(&watch->options.query, &watch->evidence.before,
			  &watch->failure) != 0)
		return -1;
	lock_take(&session.lock);
	int status = open_time(watch, interval_ms * NS_PER_MS);
	if (status == 0)
		open_requests(watch, interval_ms * NS_PER_MS);
	bool has_joined = status == 0 && open_heap(watch);
	lock_release(&session.lock);
	if (status != 0)
		return -1;
	if (has_joined &&
	    (watch->mark = heap_mark(watch->heap, &watch->failure)) == NULL)
		return -1;
	struct error cause;
	watch->has_compiler = may_look_for(FINDING_JIT, &cause) &&
			      compiler_borrow(&cause) == 0;
	if (!watch->has_compiler)
		evidence_lacks(&watch->evidence, FINDING_JIT, "%s",
			       cause.message);
	watch->ends_at = deadline_in(duration_ns);
	return 0;
}

/** Returns whether the process is still being sampled. */
static bool
measure_memory(struct watch *watch)
{
	session_lock_store();
	const struct blocks *blocks = allocations_blocks();
	uint32_t cycles_done = blocks != NULL ? blocks_cycles_done(blocks) : 0;
	bool is_running = watch->time->report.running;
	store_unlock(&session.store);
	struct memory_figures figures;
	memory_glance(&figures, session_target());
	struct error cause;
	if (!may_look_for(FINDING_LEAK, &cause))
		evidence_lacks(&watch->evidence, FINDING_LEAK, "%s",
			       cause.message);
	else if (is_running)
		evidence_add_point(&watch->evidence, &figures,
				   watch->evidence.points.size > 0 &&
					   cycles_done > watch->cycles_done);
	watch->cycles_done = cycles_done;
	return is_running;
}

/** Unless it is the user's, or another watch reads it too. */
static void
close_if_own(struct window *window)
{
	struct error ignored;
	lock_take(&session.lock);
	store_lock(&session.store);
	bool is_own = window != NULL && window->is_private &&
		      window->report.running && window->reader_count == 1;
	store_unlock(&session.store);
	if (is_own)
		session_close(window, &ignored);
	lock_release(&session.lock);
}

static int
export_requests(struct watch *watch, struct error *error)
{
	struct evidence *evidence = &watch->evidence;
	const struct request_log *log = request_log(watch->requests);
	int status = store_export_requests(
		&session.store, watch->requests, REQUESTS_TAGGED,
		&evidence->parts[PART_REQUESTS], error);
	evidence->slow_weight = MAX((double)log->slow_count / log->keep, 1);
	evidence->quick_weight = log->quick_stride;
	return status;
}

static int
export_heap(struct watch *watch, struct error *error)
{
	struct profile *parts = watch->evidence.parts;
	if (heap_has_native(watch->heap) &&
	    heap_export(watch->heap, true, NULL, &parts[PART_NATIVE], error) !=
		    0)
		return -1;
	return heap_export(watch->heap, false, watch->mark, &parts[PART_HEAP],
			   error);
}

static int
export_evidence(struct watch *watch, struct error *error)
{
	struct evidence *evidence = &watch->evidence;
	struct profile *time = &evidence->parts[PART_TIME];
	if ((watch->heap != NULL && export_heap(watch, error) != 0) ||
	    (watch->requests != NULL && export_requests(watch, error) != 0) ||
	    store_export(&session.store, watch->time, &(struct window_mark){0},
			 time, error) != 0)
		return -1;
	for (int part = 0; part < PART_COUNT; part++) {
		if (evidence->parts[part].failed)
			return error_out_of_memory(error);
		snprintf(evidence->views[part], sizeof(evidence->views[part]),
			 "id=evidence-%u-%s", watch->id, part_names[part]);
	}
	struct error cause;
	if (watch->has_compiler &&
	    (time->jit = compiler_report(time, true, &cause)) == NULL)
		evidence_lacks(evidence, FINDING_JIT, "%s", cause.message);
	return 0;
}

static void
turn_off(struct watch *watch)
{
	struct window *windows[] = {watch->requests, watch->time, watch->heap};
	struct error ignored;
	if (watch->has_compiler)
		jit_recorder_return();
	for (size_t i = 0; i < lengthof(windows); i++) {
		close_if_own(windows[i]);
		session_release(windows[i]);
	}
	memory_free(watch->mark);
	worker_submit(&session.upkeep, 0, &ignored);
}

static void
examine(struct watch *watch)
{
	struct evidence *evidence = &watch->evidence;
	if (watch->options.takes_snapshots &&
	    retained_take(&watch->options.query, &evidence->after,
			  &watch->failure) != 0)
		return;
	watch->result = diagnosis_examine(evidence);
	if (watch->result == NULL)
		error_out_of_memory(&watch->failure);
	else
		evidence_files_keep(watch->id, evidence);
}

static void
step(void *argument)
{
	struct watch *watch = argument;
	bool is_wanted = watch->owner_count > 1 &&
			 (watch->ends_at != 0 || turn_on(watch) == 0);
	int64_t left_ns = watch->ends_at - clock_ns(CLOCK_MONOTONIC);
	if (is_wanted && measure_memory(watch) && left_ns > 0 &&
	    !watch->is_hurried &&
	    worker_submit(&watch->job, MIN(left_ns, TICK_NS),
			  &watch->failure) == 0)
		return;
	close_if_own(watch->requests);
	close_if_own(watch->time);
	is_wanted = is_wanted && export_evidence(watch, &watch->failure) == 0;
	turn_off(watch);
	if (is_wanted)
		examine(watch);
	evidence_destroy(&watch->evidence);
	watch_count--;
	watch->is_over = true;
	watch_release(watch);
}

struct watch *
watch_begin(const struct diagnosis_options *options, uint32_t id,
	    struct error *error)
{
	struct watch *watch = NULL;
	if (++watch_count > WATCHES_MAX)
		error_set(error, EAGAIN,
			  "%d diagnoses are running, which is the limit",
			  WATCHES_MAX);
	else if ((watch = memory_new(1, sizeof(*watch))) == NULL)
		error_out_of_memory(error);
	if (watch != NULL) {
		watch->job = (struct job){JOB_SCRAPE, step, .argument = watch};
		watch->options = *options;
		watch->id = id != 0 ? id : ++latest_id;
		watch->owner_count = 2;
		evidence_create(&watch->evidence);
		if (worker_submit(&watch->job, 0, error) == 0)
			return watch;
	}
	memory_free(watch);
	watch_count--;
	return NULL;
}

void
watch_hurry(struct watch *watch)
{
	watch->is_hurried = true;
}

bool
watch_is_over(const struct watch *watch)
{
	return watch->is_over;
}

json_t *
watch_result(const struct watch *watch, struct error *error)
{
	*error = watch->failure;
	return json_incref(watch->result);
}

void
watch_release(struct watch *watch)
{
	if (--watch->owner_count > 0)
		return;
	json_decref(watch->result);
	memory_free(watch);
}

void
watch_after_fork(void)
{
	watch_count = 0;
	evidence_files_after_fork();
}
