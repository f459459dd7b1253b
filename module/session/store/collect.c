/* Interns the stacks and labels of records, and counts their samples. */
#include "session/store/collect.h"

#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/util.h"
#include "session/store/label_sets.h"

#define SLICE_NS NS_PER_MS

static bool
store_make_room_for_body(struct store *store, size_t size)
{
	size_t capacity = store->bodies.capacity;
	if (store->bodies.size + size <= capacity)
		return true;
	capacity += capacity / 8 + size;
	char *bytes = budget_resize(&store->budget, store->bodies.bytes,
				    store->bodies.capacity, capacity);
	if (bytes == NULL)
		return false;
	store->bodies.bytes = bytes;
	store->bodies.capacity = capacity;
	return true;
}

static void
store_define(struct store *store, const struct channel *channel,
	     const struct definition *record)
{
	enum record_source source =
		channel->is_further ? SOURCE_FURTHER : channel->source;
	/* One further VM may be behind another. */
	uint32_t epoch = channel->is_further
				 ? MAX(record->epoch, store->epochs[source])
				 : record->epoch;
	store->has_garbage |= store->epochs[source] != epoch;
	store->epochs[source] = epoch;
	size_t size = record->header.size - sizeof(*record);
	struct store_definition *definition =
		store_definition(store, record->key);
	if (definition == NULL) {
		uint32_t id = store_make_room_for_body(store, size)
				      ? table_intern(&store->definitions,
						     &record->key)
				      : 0;
		if (id == 0)
			return;
		definition = table_row(&store->definitions, id);
		definition->body_offset = store->bodies.size;
		definition->body_size = size;
		memcpy(store->bodies.bytes + store->bodies.size, record + 1,
		       size);
		store->bodies.size += size;
		definition->is_function = definition->needs_name =
			record->header.type == RECORD_FUNCTION;
		store->has_unnamed_functions |= definition->needs_name;
	}
	definition->epochs[source] = epoch;
}

static void
store_note_name(struct store *store, const struct name_record *record)
{
	struct store_definition *function =
		store_definition(store, record->definition.key);
	if (function == NULL || function->is_name_final)
		return;
	snprintf(function->caller_name, FUNCTION_NAME_MAX, "%s", record->name);
	function->needs_name = store->has_unnamed_functions = true;
}

static uint32_t
store_intern_frame(struct store *store, const struct record_frame *frame)
{
	ASSERT(lock_is_held(LOCK_STORE));
	uint32_t id = table_find(&store->frames, frame);
	if (id != 0)
		return id;
	if (frame_has_definition(frame) &&
	    store_definition(store, frame->key) == NULL)
		return 0;
	return table_intern(&store->frames, frame);
}

uint32_t
store_intern_call(struct store *store, uint32_t caller,
		  const struct record_frame *frame)
{
	struct profile_stack stack = {caller, store_intern_frame(store, frame)};
	return stack.frame != 0 ? table_intern(&store->stacks, &stack) : 0;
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
		id = store_intern_call(store, id, frame);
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

/** Without its stack, labels and time. */
static struct window_sample
sample_of(const struct sample_record *record)
{
	const struct sample_facts *facts = &record->facts;
	return (struct window_sample){.count = 1,
				      .samples = 1,
				      .trace = facts->trace,
				      .state = facts->state,
				      .is_truncated = facts->is_truncated,
				      .is_outside_vm = facts->is_outside_vm};
}

/** One sample as a window of this mode keeps it, without its time and count. */
static struct window_sample
store_intern_sample(struct store *store, const struct sample_record *record,
		    enum profile_mode mode)
{
	const struct sample_facts *facts = &record->facts;
	struct window_sample sample = sample_of(record);
	if (mode == MODE_STACK)
		sample.stack = store_intern_stack(store, record->frames,
						  record->frame_count);
	else if (mode == MODE_LEAF && facts->leaf < record->frame_count)
		sample.stack = store_intern_stack(
			store, &record->frames[facts->leaf], 1);
	sample.is_dropped = (sample.stack == 0 && mode != MODE_COUNTERS) ||
			    !store_intern_labels(store, record, &sample.labels);
	return sample;
}

/** Whether it is, or was while it ran, a window on that further VM's ring. */
static bool
spans_further(const struct window *window, const struct channel *channel)
{
	return window_covers_all_vms(window) &&
	       (window->sources & SOURCE_BIT(channel->source)) != 0;
}

static bool
takes_now(const struct window *window, const struct channel *channel)
{
	return window_takes(window, channel->source) &&
	       (!channel->is_further || spans_further(window, channel));
}

/** The rings of further VMs come and go, so time tells a window's part. */
static bool
has_record(const struct window *window, const struct channel *channel,
	   uint64_t position, int64_t time_ns)
{
	enum record_source source = channel->source;
	if (!channel->is_further)
		return position >= window->first[source] &&
		       (window_takes(window, source) ||
			position < window->end[source]);
	int64_t age_ns = time_ns - window->opened_ns;
	return spans_further(window, channel) && age_ns >= 0 &&
	       (window->report.running || age_ns < window->report.duration_ns);
}

/** What the record at that position counts for in the window. */
static uint32_t
count_in(const struct window *window, int64_t *remainder_ns,
	 struct channel *channel, uint64_t position)
{
	const struct sample_record *record =
		(const void *)ring_at(&channel->ring, position);
	if (!has_record(window, channel, position, record->time_ns) ||
	    (window->deadline_ns != 0 && record->time_ns > window->deadline_ns))
		return 0;
	if (profile_clocks[window->report.clock].is_per_request &&
	    record->labels.host.request == 0)
		return 0;
	int64_t added_ns[PROFILE_CLOCK_COUNT] = {
		[PROFILE_CLOCK_WALL] = record->delay_ns,
		[PROFILE_CLOCK_REQUEST] = record->preempted_ns};
	return kind_of(window)->add != NULL
		       ? 1
		       : window_intervals(
				 window, remainder_ns,
				 record->weight +
					 added_ns[window->report.clock]);
}

static void
add_to_totals(struct store_totals *totals, enum record_source source,
	      enum vm_state state, uint64_t samples, int64_t weight)
{
	totals->samples += samples;
	if (source_is_of_thread(source))
		totals->ns[state] += weight;
}

static void
store_add_sample(struct store *store, struct channel *channel,
		 const struct sample_record *record)
{
	enum record_source source = channel->source;
	/*
	 * The last of the room is for definitions. Each is sent once, so losing
	 * it would lose its samples even after room has been made.
	 */
	size_t reserve = store->budget.limit / 8;
	store->budget.limit -= reserve;
	struct window_sample by_mode[MODE_COUNT] = {0};
	bool is_dropped = false;
	if (!channel->is_further && source_is_of_thread(source))
		store->thread_seen_ns =
			MAX(store->thread_seen_ns, record->time_ns);
	for (struct window *window = store->windows; window != NULL;
	     window = window->next) {
		uint32_t count = count_in(window, &window->remainder_ns,
					  channel, channel->ring.tail);
		if (count == 0)
			continue;
		struct window_sample *sample = &by_mode[window->report.mode];
		if (sample->samples == 0)
			*sample = store_intern_sample(store, record,
						      window->report.mode);
		sample->count = count;
		store_warn_of_overflow(store, window, sample->labels);
		uint64_t dropped_before = window->report.dropped;
		if (kind_of(window)->add != NULL)
			kind_of(window)->add(store, window, *sample, source,
					     record);
		else
			window_add(window, &store->budget, *sample,
				   record->time_ns);
		is_dropped |= window->report.dropped != dropped_before;
	}
	store->budget.limit += reserve;
	add_to_totals(&store->totals, source, record->facts.state, 1,
		      record->weight);
	store->totals.dropped += is_dropped;
}

/** It goes to the next sample of each window that was open at the time. */
static void
store_add_unsampled(struct store *store, struct channel *channel)
{
	int64_t unsampled_ns = atomic_exchange(&channel->unsampled_ns, 0);
	for (struct window *window = store->windows; window != NULL;
	     window = window->next) {
		if (takes_now(window, channel) &&
		    window->report.clock != PROFILE_CLOCK_REQUEST)
			window->remainder_ns += unsampled_ns;
	}
}

static void
store_add_dropped(struct store *store, struct channel *channel)
{
	store_add_unsampled(store, channel);
	for (int state = 0; state < SAMPLE_STATE_COUNT; state++) {
		if (channel->dropped[state].samples == 0)
			continue;
		uint64_t samples =
			atomic_exchange(&channel->dropped[state].samples, 0);
		int64_t weight = (int64_t)atomic_exchange(
			&channel->dropped[state].weight, 0);
		add_to_totals(&store->totals, channel->source, state, samples,
			      weight);
		store->totals.dropped += samples;
		for (struct window *window = store->windows; window != NULL;
		     window = window->next) {
			if (!takes_now(window, channel))
				continue;
			if (kind_of(window)->add_dropped != NULL)
				kind_of(window)->add_dropped(
					window, channel->source, state, samples,
					weight);
			else
				window_add_dropped(window, state, samples,
						   weight);
		}
	}
}

/** Returns false if the deadline comes before `end`. */
static bool
collect_channel(struct store *store, struct channel *channel, uint64_t end,
		int64_t deadline)
{
	for (const struct record_header *record;
	     channel->ring.tail < end &&
	     (record = ring_peek(&channel->ring)) != NULL;
	     ring_release(&channel->ring, record)) {
		if (clock_ns(CLOCK_MONOTONIC) > deadline)
			return false;
		if (record->type == RECORD_SAMPLE)
			store_add_sample(store, channel,
					 (const struct sample_record *)record);
		else if (record->type == RECORD_NAME)
			store_note_name(store,
					(const struct name_record *)record);
		else
			store_define(store, channel,
				     (const struct definition *)record);
	}
	return true;
}

bool
store_collect_some(struct store *store)
{
	ASSERT(lock_is_held(LOCK_STORE));
	int64_t deadline = deadline_in(SLICE_NS);
	bool is_all = true;
	for (int source = 0; source < SOURCE_COUNT; source++) {
		for (struct channel *channel = store->channels[source];
		     channel != NULL; channel = channel->next) {
			store_add_dropped(store, channel);
			is_all &= !store->is_lent &&
				  collect_channel(store, channel,
						  channel->ring.head, deadline);
		}
	}
	return is_all;
}

/** Returns the next in its list. A task dump may take its channel away. */
static struct channel *
drain_channel(struct store *store, enum record_source source,
	      struct channel *channel)
{
	/* No further than now, or a fast writer would keep us here. */
	uint64_t end = channel->ring.head;
	do {
		store_pause(store);
		store_await_rows(store);
		if (source != SOURCE_FURTHER &&
		    (channel = store->channels[source]) == NULL)
			return NULL;
	} while (!collect_channel(store, channel, end, deadline_in(SLICE_NS)));
	store_add_dropped(store, channel);
	return channel->next;
}

void
store_collect(struct store *store)
{
	for (int source = 0; source < SOURCE_COUNT; source++) {
		for (struct channel *channel = store->channels[source];
		     channel != NULL;)
			channel = drain_channel(store, source, channel);
	}
	store_await_rows(store);
	for (struct window *at = store->windows; at != NULL; at = at->next) {
		if (at->report.running && kind_of(at)->tend != NULL)
			kind_of(at)->tend(at);
	}
}

static void
count_waiting(const struct window *window, int64_t *remainder_ns,
	      struct channel *channel, struct report *report)
{
	struct ring *ring = &channel->ring;
	uint64_t end = ring->head;
	if (!channel->is_further && !window_takes(window, channel->source))
		end = MIN(end, window->end[channel->source]);
	for (uint64_t at = ring->tail; at < end;
	     at += ring_at(ring, at)->size) {
		if (ring_at(ring, at)->type != RECORD_SAMPLE)
			continue;
		struct window_sample sample =
			sample_of((const void *)ring_at(ring, at));
		sample.count = count_in(window, remainder_ns, channel, at);
		if (sample.count > 0)
			window_sample_count(&sample, report);
	}
}

void
store_report(struct store *store, struct window *window, struct report *report)
{
	window_update(window);
	*report = window->report;
	int64_t remainder_ns = window->remainder_ns;
	for (int source = 0; source < SOURCE_COUNT; source++) {
		for (struct channel *channel = store->channels[source];
		     channel != NULL; channel = channel->next)
			count_waiting(window, &remainder_ns, channel, report);
	}
	window_warn(window, report);
}

void
store_end_window(struct store *store, struct window *window)
{
	ASSERT(lock_is_held(LOCK_STORE));
	window_update(window);
	for (int source = 0; source < SOURCE_COUNT; source++) {
		if (window_takes(window, source) &&
		    store->channels[source] != NULL)
			window->end[source] =
				store->channels[source]->ring.head;
	}
	window->report.running = false;
}
