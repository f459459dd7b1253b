/*
 * Feeds a store through a recorder, and works out apart from both what each
 * window should hold: a count for each hash of a stack, its state and its
 * trace.
 */
#pragma once

#include "seeded.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/pages.h"
#include "reading/capture/recorder.h"
#include "session/store/collect.h"
#include "session/store/eviction.h"
#include "session/store/export.h"

enum { VIEWS_MAX = 64, MODEL_DEPTH_MAX = 12 };

struct expected {
	uint64_t hash;
	/** Sent, and not yet seen in a snapshot. */
	uint64_t count;
};

/** The model of a window. */
struct view {
	uint32_t id;
	bool running;
	enum profile_mode mode;
	int64_t interval_ns, weight_ns;
	uint64_t samples, count, vmstate[VM_STATE_COUNT];
	struct table expected;
	/** What the snapshots have given so far. */
	struct window_mark mark;
	uint64_t seen, seen_dropped;
};

struct model {
	uint64_t seed;
	/** Samples use the functions from `first_function` on. */
	uint32_t first_function, function_count;
	struct store store;
	struct recorder *recorder;
	struct view views[VIEWS_MAX];
	uint32_t view_count;
};

static inline struct model *
model_new(uint64_t seed, size_t cap, uint32_t function_count)
{
	struct model *model = calloc(1, sizeof(*model));
	model->seed = seed;
	model->function_count = function_count;
	store_create(&model->store, cap);
	model->recorder = recorder_new(SOURCE_CPU);
	recorder_restart(model->recorder, 0);
	model->store.channels[SOURCE_CPU] = &model->recorder->channel;
	return model;
}

static inline void
model_delete(struct model *model)
{
	store_lock(&model->store);
	store_destroy(&model->store);
	store_unlock(&model->store);
	assert_int_equal(model->store.budget.used, 0);
	for (uint32_t i = 0; i < model->view_count; i++)
		table_clear(&model->views[i].expected);
	pages_unmap(model->recorder, sizeof(*model->recorder));
	free(model);
}

static inline void
model_collect(struct model *model)
{
	store_lock(&model->store);
	store_collect(&model->store);
	store_unlock(&model->store);
}

/** As when eviction has the rows: the samples stay in the ring. */
static inline void
model_count_dropped(struct model *model)
{
	store_lock(&model->store);
	model->store.is_lent = true;
	assert_false(store_collect_some(&model->store));
	model->store.is_lent = false;
	store_unlock(&model->store);
}

/** Runs store_evict() or model_sweep(). */
static inline void
model_clean(struct model *model, void (*clean)(struct store *store))
{
	store_lock(&model->store);
	clean(&model->store);
	store_unlock(&model->store);
}

static inline struct view *
model_open(struct model *model, enum profile_origin origin,
	   enum profile_mode mode, int64_t interval_ns)
{
	model_count_dropped(model);
	struct window *window =
		window_new(&(struct report){.running = true,
					    .origin = origin,
					    .mode = mode,
					    .interval_ns = interval_ns});
	window_open(window, CLOCK_THREAD_CPUTIME_ID, 0);
	store_lock(&model->store);
	store_add_window(&model->store, window);
	store_unlock(&model->store);
	struct view *view = &model->views[model->view_count++];
	*view = (struct view){.id = window->report.id,
			      .running = true,
			      .mode = mode,
			      .interval_ns = interval_ns,
			      .expected = TABLE_OF(uint64_t, struct expected)};
	return view;
}

/** NULL once it has been thrown out. */
static inline struct window *
model_window(struct model *model, const struct view *view)
{
	store_lock(&model->store);
	struct window *window = store_find_window(&model->store, view->id);
	store_unlock(&model->store);
	return window;
}

static inline void
model_close(struct model *model, struct view *view)
{
	model_count_dropped(model);
	struct window *window = model_window(model, view);
	store_lock(&model->store);
	store_end_window(&model->store, window);
	store_unlock(&model->store);
	view->running = false;
}

static inline uint64_t
hash_frame(uint64_t hash, const char *name, uint32_t line)
{
	return hash_mix(hash_bytes(hash, name, strlen(name)), line);
}

static inline void
view_expect(struct view *view, uint64_t hash, struct sample_facts facts,
	    int64_t weight_ns)
{
	int64_t before = view->weight_ns / view->interval_ns;
	view->weight_ns += weight_ns;
	uint64_t count = weight_ns == WEIGHT_ONCE
				 ? 1
				 : view->weight_ns / view->interval_ns - before;
	view->samples += count > 0;
	view->vmstate[facts.state] += count > 0;
	view->count += count;
	hash = hash_mix(hash_mix(hash, facts.state), facts.trace);
	struct expected *expected = table_row(
		&view->expected, table_intern(&view->expected, &hash));
	expected->count += count;
}

/** Sends one random stack. */
static inline void
model_sample(struct model *model, int64_t weight_ns)
{
	uint64_t *seed = &model->seed, hashes[MODE_COUNT] = {0};
	uint32_t depth = 1 + draw(seed, MODEL_DEPTH_MAX);
	struct sample_facts facts = {.state = draw(seed, VM_STATE_COUNT)};
	facts.trace = facts.state == VM_TRACE ? draw(seed, 3) : 0;
	facts.leaf = draw(seed, depth);
	char shown[64];
	for (uint32_t i = 0; i < depth; i++) {
		uint32_t number = model->first_function +
				  draw(seed, model->function_count),
			 line = 1 + draw(seed, 2);
		struct function_origin origin = {number + 1, 2,
						 .chunk = "=model"};
		char name[16];
		snprintf(name, sizeof(name), "f%u", number);
		recorder_add_function(model->recorder, &origin, name, line);
		snprintf(shown, sizeof(shown), "%s (model:%u)", name,
			 origin.first_line);
		hashes[MODE_STACK] =
			hash_frame(hashes[MODE_STACK], shown, line);
		if (i == facts.leaf)
			hashes[MODE_LEAF] = hash_frame(0, shown, line);
	}
	snprintf(shown, sizeof(shown), "[%s]", vm_state_name(facts.state));
	hashes[MODE_COUNTERS] = hash_frame(0, shown, 0);
	recorder_send(model->recorder, facts, clock_ns(CLOCK_MONOTONIC),
		      weight_ns);
	recorder_clear(model->recorder);
	for (uint32_t i = 0; i < model->view_count; i++) {
		struct view *view = &model->views[i];
		if (view->running)
			view_expect(view, hashes[view->mode], facts, weight_ns);
	}
}

static inline void
view_see(struct view *view, const struct profile *profile,
	 const struct profile_sample *sample)
{
	uint64_t hash = 0;
	for (uint32_t id = sample->stack; id != 0;) {
		const struct profile_stack *stack = profile_stack(profile, id);
		const struct profile_frame *frame =
			profile_frame(profile, stack->frame);
		uint32_t name =
			profile_function(profile, frame->function)->name;
		hash = hash_frame(hash, profile_string(profile, name),
				  frame->line);
		id = stack->caller;
	}
	view->seen += sample->count;
	if (hash == hash_frame(0, FRAME_NAME_DROPPED, 0)) {
		view->seen_dropped += sample->count;
		return;
	}
	hash = hash_mix(hash_mix(hash, sample->state), sample->trace);
	uint32_t id = table_find(&view->expected, &hash);
	assert_int_not_equal(id, 0);
	struct expected *expected = table_row(&view->expected, id);
	assert_in_range(sample->count, 1, expected->count);
	expected->count -= sample->count;
}

/** Reads what is new in the window: all that was sent, or counted as lost. */
static inline struct report
model_check(struct model *model, struct view *view)
{
	struct profile profile;
	profile_create(&profile);
	model_collect(model);
	store_export(&model->store, model_window(model, view), &view->mark,
		     &profile, &(struct error){0});
	assert_false(profile.failed);
	for (uint32_t i = 0; i < profile.sample_count; i++)
		view_see(view, &profile, &profile.samples[i]);
	struct report report = profile.report;
	profile_destroy(&profile);

	uint64_t in_states = 0;
	for (int state = 0; state < VM_STATE_COUNT; state++)
		in_states += report.vmstate[state];
	assert_int_equal(in_states, report.samples);
	assert_int_equal(view->seen, view->count);
	assert_int_equal(view->seen, report.samples + report.overruns);
	assert_in_range(report.dropped, view->seen_dropped > 0,
			MIN(view->seen_dropped, report.samples));
	return report;
}

static inline void
model_sweep(struct store *store)
{
	store_sweep(store);
}
