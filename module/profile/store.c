/* Takes records into the store. Any thread, under the store's lock. */
#include "profile/store.h"

#include <stdio.h>
#include <string.h>

void
store_create(struct store *store, size_t memory_cap)
{
	*store = (struct store){
		.budget.limit = memory_cap,
		.definitions = TABLE_OF(uint64_t, struct store_definition),
		.frames = TABLE_OF(struct record_frame, struct store_frame),
		.stacks = TABLE_OF(struct profile_stack, struct profile_stack),
	};
	store->definitions.budget = store->frames.budget =
		store->stacks.budget = &store->budget;
	pthread_mutex_init(&store->lock, NULL);
	pthread_mutex_init(&store->naming_lock, NULL);
}

void
store_add_window(struct store *store, struct window *window)
{
	struct window **end = &store->windows;
	while (*end != NULL)
		end = &(*end)->next;
	*end = window;
	window->report.id = ++store->latest_id;
}

struct window *
store_find_window(const struct store *store, uint32_t id)
{
	struct window *window = store->windows;
	while (window != NULL && window->report.id != id)
		window = window->next;
	return window;
}

struct window *
store_latest_window(const struct store *store, enum profile_kind kind)
{
	struct window *latest = NULL;
	for (struct window *window = store->windows; window != NULL;
	     window = window->next) {
		if (window_kind(window) == kind)
			latest = window;
	}
	return latest;
}

void
store_remove_window(struct store *store, struct window *window)
{
	struct window **link = &store->windows;
	while (*link != window)
		link = &(*link)->next;
	*link = window->next;
	window_delete(window, &store->budget);
	store->has_garbage = true;
}

static void
store_define(struct store *store, const struct definition *record)
{
	store->has_garbage |= store->epoch != record->epoch;
	store->epoch = record->epoch;
	uint32_t id = table_intern(&store->definitions, &record->key);
	if (id == 0)
		return;
	struct store_definition *definition =
		table_row(&store->definitions, id);
	definition->epoch = record->epoch;
	if (definition->body != NULL)
		return;
	size_t size = record->header.size - sizeof(*record);
	definition->body = budget_resize(&store->budget, NULL, 0, size);
	if (definition->body == NULL)
		return;
	definition->body_size = size;
	memcpy(definition->body, record + 1, size);
	definition->needs_name = record->header.type == RECORD_FUNCTION;
	store->has_unnamed_functions |= definition->needs_name;
}

static void
store_note_name(struct store *store, const struct name_record *record)
{
	struct store_definition *function =
		store_definition(store, record->definition.key);
	if (function == NULL || function->body == NULL ||
	    function->is_name_final)
		return;
	snprintf(function->caller_name, FUNCTION_NAME_MAX, "%s", record->name);
	function->needs_name = store->has_unnamed_functions = true;
}

static uint32_t
store_intern_frame(struct store *store, const struct record_frame *frame)
{
	uint32_t id = table_find(&store->frames, frame);
	if (id != 0)
		return id;
	if (frame_has_definition(frame)) {
		const struct store_definition *definition =
			store_definition(store, frame->key);
		if (definition == NULL || definition->body == NULL)
			return 0;
	}
	return table_intern(&store->frames, frame);
}

/** 0 for no room. */
static uint32_t
store_intern_stack(struct store *store, const struct record_frame *frames,
		   uint32_t count)
{
	uint32_t id = 0;
	while (count-- > 0) {
		struct profile_stack stack = {
			id, store_intern_frame(store, &frames[count])};
		id = stack.frame != 0 ? table_intern(&store->stacks, &stack)
				      : 0;
		if (id == 0)
			break;
	}
	return id;
}

static void
store_add_sample(struct store *store, const struct sample_record *record)
{
	/*
	 * The last of the room is for definitions. Each is sent once, so losing
	 * it would lose its samples even after room has been made.
	 */
	size_t reserve = store->budget.limit / 8;
	store->budget.limit -= reserve;
	uint32_t stacks[MODE_COUNT] = {0};
	for (struct window *window = store->windows; window != NULL;
	     window = window->next) {
		if (!window->report.running ||
		    (window->deadline_ns != 0 &&
		     record->time_ns > window->deadline_ns))
			continue;
		uint32_t count = window_intervals(window, record->weight_ns);
		if (count == 0)
			continue;
		enum profile_mode mode = window->report.mode;
		if (stacks[mode] == 0 && mode == MODE_STACK)
			stacks[mode] = store_intern_stack(store, record->frames,
							  record->frame_count);
		else if (stacks[mode] == 0 && mode == MODE_LEAF &&
			 record->facts.leaf < record->frame_count)
			stacks[mode] = store_intern_stack(
				store, &record->frames[record->facts.leaf], 1);
		window_add(window, &store->budget, record, stacks[mode], count,
			   stacks[mode] == 0 && mode != MODE_COUNTERS);
	}
	store->budget.limit += reserve;
}

static void
store_add_dropped(struct store *store, struct channel *channel)
{
	for (int state = 0; state < VM_STATE_COUNT; state++) {
		if (channel->dropped[state].samples == 0)
			continue;
		uint64_t samples =
			atomic_exchange(&channel->dropped[state].samples, 0);
		int64_t weight = (int64_t)atomic_exchange(
			&channel->dropped[state].weight_ns, 0);
		for (struct window *window = store->windows; window != NULL;
		     window = window->next) {
			if (window->report.running)
				window_add_dropped(window, state, samples,
						   weight);
		}
	}
}

void
store_collect(struct store *store, struct channel *channel)
{
	for (const struct record_header *record;
	     (record = ring_peek(&channel->ring)) != NULL;
	     ring_release(&channel->ring, record)) {
		if (record->type == RECORD_SAMPLE)
			store_add_sample(store,
					 (const struct sample_record *)record);
		else if (record->type == RECORD_NAME)
			store_note_name(store,
					(const struct name_record *)record);
		else
			store_define(store, (const struct definition *)record);
	}
	store_add_dropped(store, channel);
}
