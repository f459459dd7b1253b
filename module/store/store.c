/* Takes records into the store. Any thread, under the store's lock. */
#include "store/store.h"

#include <stdio.h>
#include <string.h>

#include "base/util.h"
#include "store/heap_sites.h"
#include "store/label_strings.h"

void
store_create(struct store *store, size_t memory_cap)
{
	*store = (struct store){
		.budget.limit = memory_cap,
		.definitions = TABLE_OF(uint64_t, struct store_definition),
		.frames = TABLE_OF(struct record_frame, struct store_frame),
		.stacks = TABLE_OF(struct profile_stack, struct profile_stack),
		.labels = TABLE_OF(struct store_label, struct store_label),
	};
	store->definitions.budget = store->frames.budget =
		store->stacks.budget = store->labels.budget = &store->budget;
	pthread_mutex_init(&store->lock, NULL);
}

void
store_add_window(struct store *store, struct window *window)
{
	if (window->report.id == 0 ||
	    store_find_window(store, window->report.id) != NULL)
		window->report.id = store->shared_id != NULL
					    ? ++*store->shared_id
					    : store->latest_id + 1;
	struct window **end = &store->windows;
	while (*end != NULL)
		end = &(*end)->next;
	*end = window;
	store->latest_id = MAX(store->latest_id, window->report.id);
	window->sites = TABLE_OF(struct window_sample, struct heap_site);
	window->sites.budget = &store->budget;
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
	store->history_floor = 0;
}

static void
store_define(struct store *store, enum record_source source,
	     const struct definition *record)
{
	store->has_garbage |= store->epochs[source] != record->epoch;
	store->epochs[source] = record->epoch;
	uint32_t id = table_intern(&store->definitions, &record->key);
	if (id == 0)
		return;
	struct store_definition *definition =
		table_row(&store->definitions, id);
	definition->epochs[source] = record->epoch;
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
	struct latest_path *latest = &store->latest_path;
	uint32_t depth = 0;
	while (depth < MIN(count, latest->depth) &&
	       memcmp(&latest->frames[depth], &frames[count - 1 - depth],
		      sizeof(*frames)) == 0)
		depth++;
	uint32_t id = depth > 0 ? latest->stacks[depth - 1] : 0;
	for (; depth < count; depth++) {
		const struct record_frame *frame = &frames[count - 1 - depth];
		struct profile_stack stack = {id,
					      store_intern_frame(store, frame)};
		id = stack.frame != 0 ? table_intern(&store->stacks, &stack)
				      : 0;
		if (id == 0)
			break;
		if (depth < LATEST_PATH_MAX) {
			latest->frames[depth] = *frame;
			latest->stacks[depth] = id;
			latest->depth = depth + 1;
		}
	}
	return id;
}

/**
 * False for no room. A pair with no value only hides others, and is left out.
 */
static bool
store_push_label(struct store *store, uint32_t *set, int pair)
{
	if (pair < 0 || label_value_of(pair) == 0)
		return true;
	*set = table_intern(&store->labels, &(struct store_label){*set, pair});
	return *set != 0;
}

static bool
store_intern_labels(struct store *store, const struct sample_labels *labels,
		    uint32_t *set)
{
	struct error ignored;
	bool shows_fiber = labels->fiber[0] != '\0';
	for (uint32_t i = 0; i < labels->count; i++)
		shows_fiber &=
			label_key_of(labels->pairs[i]) != LABEL_FIBER_NUMBER;
	bool has_room = !shows_fiber ||
			store_push_label(store, set,
					 label_intern(LABEL_KEY_FIBER,
						      labels->fiber, &ignored));
	for (uint32_t i = 0; i < labels->count && has_room; i++)
		has_room = store_push_label(store, set, labels->pairs[i]);
	return has_room;
}

/** One sample as a window of this mode keeps it, without its time and count. */
static struct window_sample
store_intern_sample(struct store *store, enum record_source source,
		    const struct sample_record *record, enum profile_mode mode)
{
	const struct sample_facts *facts = &record->facts;
	struct window_sample sample = {.count = 1,
				       .samples = 1,
				       .trace = facts->trace,
				       .state = facts->state,
				       .is_truncated = facts->is_truncated,
				       .is_outside_vm = facts->is_outside_vm,
				       .is_wait = source == SOURCE_WAITS};
	if (mode == MODE_STACK)
		sample.stack = store_intern_stack(store, record->frames,
						  record->frame_count);
	else if (mode == MODE_LEAF && facts->leaf < record->frame_count)
		sample.stack = store_intern_stack(
			store, &record->frames[facts->leaf], 1);
	sample.is_dropped =
		(sample.stack == 0 && mode != MODE_COUNTERS) ||
		!store_intern_labels(store, &record->labels, &sample.labels);
	return sample;
}

static void
store_add_sample(struct store *store, enum record_source source,
		 const struct sample_record *record)
{
	/*
	 * The last of the room is for definitions. Each is sent once, so losing
	 * it would lose its samples even after room has been made.
	 */
	size_t reserve = store->budget.limit / 8;
	store->budget.limit -= reserve;
	struct window_sample by_mode[MODE_COUNT] = {0};
	for (struct window *window = store->windows; window != NULL;
	     window = window->next) {
		if (!window_takes(window, source) ||
		    (window->deadline_ns != 0 &&
		     record->time_ns > window->deadline_ns))
			continue;
		int64_t delay_ns = window->report.clock == PROFILE_CLOCK_WALL
					   ? record->delay_ns
					   : 0;
		uint32_t count =
			source == SOURCE_HEAP
				? 1
				: window_intervals(window,
						   record->weight + delay_ns);
		if (count == 0)
			continue;
		struct window_sample *sample = &by_mode[window->report.mode];
		if (sample->samples == 0)
			*sample = store_intern_sample(store, source, record,
						      window->report.mode);
		sample->count = count;
		if (source == SOURCE_HEAP)
			heap_add(window, store->blocks, *sample, record);
		else
			window_add(window, &store->budget, *sample,
				   record->time_ns);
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
			&channel->dropped[state].weight, 0);
		for (struct window *window = store->windows; window != NULL;
		     window = window->next) {
			if (window_takes(window, channel->source))
				(channel->source == SOURCE_HEAP
					 ? heap_add_dropped
					 : window_add_dropped)(window, state,
							       samples, weight);
		}
	}
}

void
store_collect(struct store *store, struct channel *channel)
{
	/*
	 * No further than now, so that a fast writer cannot keep the lock held.
	 */
	uint64_t end = channel->ring.head;
	for (const struct record_header *record;
	     channel->ring.tail < end &&
	     (record = ring_peek(&channel->ring)) != NULL;
	     ring_release(&channel->ring, record)) {
		if (record->type == RECORD_SAMPLE)
			store_add_sample(store, channel->source,
					 (const struct sample_record *)record);
		else if (record->type == RECORD_NAME)
			store_note_name(store,
					(const struct name_record *)record);
		else
			store_define(store, channel->source,
				     (const struct definition *)record);
	}
	store_add_dropped(store, channel);
	if (channel->source == SOURCE_HEAP && store->blocks != NULL)
		heap_reap(store_latest_window(store, KIND_HEAP), store->blocks);
}
