/* Copies rows with their stacks, and gives the frames names. Any thread. */
#include "session/store/translation.h"

#include <errno.h>
#include <stdio.h>

#include "base/memory.h"
#include "reading/vm/chunk_name.h"
#include "session/store/collect.h"
#include "session/store/label_strings.h"
#include "session/store/symbolize.h"

enum { STEPS_PER_PAUSE = 64 };

static const char *
marker_name(const struct record_frame *frame)
{
	switch (frame->kind) {
	case FRAME_STATE:
		return vm_state_frame(frame->key);
	case FRAME_BLOCKED:
		return frame->key == BLOCKED_BY_ANOTHER ? FRAME_NAME_BUSY
							: FRAME_NAME_BLOCKED;
	case FRAME_IDLE:
		return FRAME_NAME_IDLE;
	case FRAME_OWN:
		return FRAME_NAME_OWN;
	default:
		return FRAME_NAME_TRUNCATED;
	}
}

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
					    marker_name(raw), "", 0);
	const struct store_definition *function =
		store_definition(translation->store, raw->key);
	const struct function_origin *origin =
		store_body(translation->store, function);
	struct lua_label label;
	lua_label_init(&label, origin, function->name);
	char name[FUNCTION_NAME_MAX + sizeof("~01234567")];
	if (function->needs_fingerprint) {
		snprintf(name, sizeof(name), "%s~%08x", label.name,
			 origin->fingerprint);
		label.name = name;
	}
	return profile_add_function(
		profile, label.is_builtin ? FUNCTION_BUILTIN : FUNCTION_LUA,
		label.name, label.file, label.first_line);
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
	if (++translation->steps % STEPS_PER_PAUSE == 0)
		store_pause(translation->store);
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

static bool
is_wanted(const struct translation *translation,
	  const struct window_sample *row)
{
	if (translation->is_wanted != NULL)
		return translation->is_wanted(translation, row);
	return row->time_ms >= translation->range.from_ms &&
	       row->time_ms < translation->range.to_ms;
}

static void
translate_stacks(struct translation *translation)
{
	uint32_t *stacks = translation->stacks;
	for (uint32_t i = translation->first; i < translation->end;
	     i++, translation_step(translation)) {
		const struct window_sample *row =
			window_row(translation->window, i);
		for (uint32_t id = is_wanted(translation, row) ? row->stack : 0;
		     id != 0 && stacks[id] == 0;) {
			stacks[id] = 1;
			translation_step(translation);
			id = ((const struct profile_stack *)table_row(
				      &translation->store->stacks, id))
				     ->caller;
		}
	}
	for (uint32_t id = 1; id <= translation->stack_count;
	     id++, translation_step(translation)) {
		if (stacks[id] != 0)
			translate_stack(translation, id);
	}
}

/** A set has few labels, so the recursion is shallow. */
static uint32_t
translate_labels(struct translation *translation, uint32_t id)
{
	if (id != 0 && translation->labels[id] == 0) {
		const struct store_label *label =
			table_row(&translation->store->labels, id);
		translation->labels[id] = profile_add_label(
			translation->profile,
			translate_labels(translation, label->rest),
			label_key_text(label->pair),
			label_value_text(label->pair));
	}
	return translation->labels[id];
}

static void
translate_row(struct translation *translation, const struct window_sample *row,
	      uint32_t number)
{
	struct profile *profile = translation->profile;
	struct profile_sample sample = {
		.stack = translation->stacks[row->stack],
		.time_ms = row->time_ms - translation->range.from_ms,
		.count = row->count,
		.labels = translate_labels(translation, row->labels),
		.trace = row->trace,
		.state = row->state};
	if (row->stack == 0)
		sample.stack = row->is_dropped
				       ? profile_add_marker(profile, 0,
							    FRAME_NAME_DROPPED)
				       : profile_add_state(profile, row->state);
	if (translation->add != NULL)
		translation->add(translation, row, number, sample);
	else if (sample.count > 0)
		profile_add_sample(profile, sample);
}

struct translation
translation_begin(struct store *store, struct window *window,
		  struct profile *profile)
{
	store_lock(store);
	store_collect(store);
	store->export_count++;
	window->sealed_count = window->sample_count;
	window_update(window);
	profile->report = window->report;
	window_warn(window, &profile->report);
	return (struct translation){.store = store,
				    .profile = profile,
				    .window = window,
				    .end = window_row_count(window),
				    .range.to_ms = UINT32_MAX,
				    .stack_count = store->stacks.count,
				    .frame_count = store->frames.count,
				    .label_count = store->labels.count};
}

int
translation_finish(struct translation *translation, struct error *error)
{
	struct store *store = translation->store;
	struct profile *profile = translation->profile;
	store_unlock(store);
	int status = store_symbolize(store, error);
	translation->stacks =
		memory_new(translation->stack_count + 1, sizeof(uint32_t));
	translation->functions =
		memory_new(translation->frame_count + 1, sizeof(uint32_t));
	translation->labels =
		memory_new(translation->label_count + 1, sizeof(uint32_t));
	store_lock(store);
	if (store->symbol_shortage != 0) {
		errno = store->symbol_shortage;
		struct error cause;
		error_from_errno(&cause, "some functions have no name for now, "
					 "because their files cannot be read");
		report_warn(&profile->report, "%s", cause.message);
	}
	if (status != 0 || translation->stacks == NULL ||
	    translation->functions == NULL || translation->labels == NULL)
		profile->failed = true;
	if (!profile->failed)
		translate_stacks(translation);
	for (uint32_t i = translation->first;
	     i < translation->end && !profile->failed;
	     i++, translation_step(translation)) {
		const struct window_sample *row =
			window_row(translation->window, i);
		if (is_wanted(translation, row))
			translate_row(translation, row, i + 1);
	}
	store->export_count--;
	store_unlock(store);
	memory_free(translation->stacks);
	memory_free(translation->functions);
	memory_free(translation->labels);
	return status;
}
