/* Turns a window into a profile value. Any thread. */
#include "profile/snapshot.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/thread.h"
#include "base/util.h"
#include "profile/lua_names.h"
#include "profile/naming.h"

/** The store's lock is let go this often, so that `stop` never waits long. */
enum { STEPS_PER_HOLD = 4096 };

struct translation {
	struct store *store;
	struct profile *profile;
	/** By the store's ids, the profile's. A native frame gives its first.
	 */
	uint32_t *stacks, *functions;
	uint32_t steps;
};

static uint32_t
add_function(const struct translation *translation,
	     const struct store_frame *frame)
{
	struct profile *profile = translation->profile;
	const struct record_frame *raw = &frame->raw;
	if (raw->kind == FRAME_BUILTIN)
		return profile_add_function(profile, FUNCTION_BUILTIN,
					    lua_builtin_label(raw->key), "", 0);
	if (raw->kind != FRAME_LUA)
		return profile_add_function(profile, FUNCTION_MARKER,
					    raw->kind == FRAME_STATE
						    ? vm_state_frame(raw->key)
						    : FRAME_NAME_TRUNCATED,
					    "", 0);
	const struct store_definition *function =
		store_definition(translation->store, raw->key);
	struct lua_label label;
	lua_label_init(&label, function->body, function->name);
	return profile_add_function(profile, label.kind, label.name, label.file,
				    label.first_line);
}

static uint32_t
add_native_calls(struct profile *profile, uint32_t caller,
		 const struct symbol *symbol, uint32_t *first_function)
{
	profile->failed |= symbol == NULL;
	for (uint32_t i = 0; symbol != NULL && i < symbol->frame_count; i++) {
		const struct symbol_frame *frame = &symbol->frames[i];
		uint32_t function = i == 0 ? *first_function : 0;
		if (function == 0)
			function = profile_add_function(
				profile, FUNCTION_NATIVE, frame->name,
				frame->file, frame->first_line);
		if (i == 0)
			*first_function = function;
		caller = profile_add_call(profile, caller, function,
					  frame->line);
	}
	return caller;
}

static void
translation_step(struct translation *translation)
{
	if (++translation->steps % STEPS_PER_HOLD != 0)
		return;
	pthread_mutex_unlock(&translation->store->lock);
	sched_yield();
	pthread_mutex_lock(&translation->store->lock);
}

/** Its caller's stack is translated already. */
static void
translate_stack(struct translation *translation, uint32_t id)
{
	const struct profile_stack *stack =
		table_row(&translation->store->stacks, id);
	const struct store_frame *frame =
		table_row(&translation->store->frames, stack->frame);
	uint32_t caller = translation->stacks[stack->caller];
	uint32_t *function = &translation->functions[stack->frame];
	if (frame->raw.kind == FRAME_NATIVE) {
		translation->stacks[id] = add_native_calls(
			translation->profile, caller, frame->symbol, function);
		return;
	}
	if (*function == 0)
		*function = add_function(translation, frame);
	translation->stacks[id] = profile_add_call(
		translation->profile, caller, *function, frame->raw.position);
}

static void
translate_stacks(struct translation *translation, const struct window *window,
		 uint32_t first, uint32_t end, uint32_t stack_count)
{
	uint32_t *stacks = translation->stacks;
	for (uint32_t i = first; i < end; i++, translation_step(translation)) {
		for (uint32_t id = window->samples[i].stack;
		     id != 0 && stacks[id] == 0;) {
			stacks[id] = 1;
			id = ((const struct profile_stack *)table_row(
				      &translation->store->stacks, id))
				     ->caller;
		}
	}
	for (uint32_t id = 1; id <= stack_count;
	     id++, translation_step(translation)) {
		if (stacks[id] != 0)
			translate_stack(translation, id);
	}
}

static void
add_lost(struct profile *profile, enum vm_state state, uint64_t count)
{
	while (count > 0) {
		struct profile_sample sample = {
			.stack = profile_add_marker(profile, 0,
						    FRAME_NAME_DROPPED),
			.time_ms = profile->report.duration_ns / NS_PER_MS,
			.count = MIN(count, INT32_MAX),
			.state = state};
		profile_add_sample(profile, sample);
		count -= sample.count;
	}
}

static void *
name_pending(void *store)
{
	store_name_pending(store);
	return NULL;
}

void
store_snapshot(struct store *store, struct window *window,
	       struct window_mark *mark, struct profile *profile)
{
	pthread_mutex_lock(&store->naming_lock);
	pthread_mutex_lock(&store->lock);
	struct window_mark from = *mark;
	mark->sample_count = window->sealed_count = window->sample_count;
	memcpy(mark->lost, window->lost, sizeof(mark->lost));
	window_report(window, &profile->report);
	uint32_t stack_count = store->stacks.count,
		 frame_count = store->frames.count;
	pthread_mutex_unlock(&store->lock);

	profile->failed |= !thread_call(name_pending, store);
	struct translation translation = {
		store, profile, calloc(stack_count + 1, sizeof(uint32_t)),
		calloc(frame_count + 1, sizeof(uint32_t)), 0};
	profile->failed |=
		translation.stacks == NULL || translation.functions == NULL;
	pthread_mutex_lock(&store->lock);
	if (!profile->failed)
		translate_stacks(&translation, window, from.sample_count,
				 mark->sample_count, stack_count);
	for (uint32_t i = from.sample_count;
	     i < mark->sample_count && !profile->failed; i++) {
		struct profile_sample sample = window->samples[i];
		sample.stack =
			sample.stack != 0
				? translation.stacks[sample.stack]
				: profile_add_state(profile, sample.state);
		profile_add_sample(profile, sample);
		translation_step(&translation);
	}
	pthread_mutex_unlock(&store->lock);
	pthread_mutex_unlock(&store->naming_lock);

	for (int state = 0; state < VM_STATE_COUNT; state++)
		add_lost(profile, state, mark->lost[state] - from.lost[state]);
	free(translation.stacks);
	free(translation.functions);
}
