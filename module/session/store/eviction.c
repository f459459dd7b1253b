/* Chooses and frees what the store gives up. The worker, under its lock. */
#include "session/store/eviction.h"

#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/os/futex.h"
#include "base/util.h"
#include "session/store/history.h"

/** Time to download a profile, however large it is. */
#define GRACE_NS (60 * NS_PER_SECOND)

/** For each table, by id: whether a row is in use, and then its new id. */
struct marks {
	uint32_t *stacks, *frames, *definitions, *labels;
	/** Windows that are added meanwhile have no rows. */
	struct window *first, *last;
};

static struct window *
next_window(const struct marks *marks, const struct window *window)
{
	return window != marks->last ? window->next : NULL;
}

bool
store_borrow_rows(struct store *store)
{
	if (store->export_count > 0)
		return false;
	store->is_lent = true;
	store_unlock(store);
	return true;
}

void
store_return_rows(struct store *store)
{
	store_lock(store);
	store->is_lent = false;
	futex_wake(&store->is_lent);
}

static void
mark(const struct store *store, const struct marks *marks)
{
	for (const struct window *window = marks->first; window != NULL;
	     window = next_window(marks, window)) {
		for (uint32_t i = 0; i < window_row_count(window); i++) {
			const struct window_sample *row = window_row(window, i);
			marks->stacks[row->stack] = marks->labels[row->labels] =
				1;
		}
	}
	for (uint32_t id = store->labels.count; id > 0; id--) {
		const struct store_label *label = table_row(&store->labels, id);
		marks->labels[label->rest] |= marks->labels[id];
	}
	/* Callers have lower ids, so one pass downwards reaches them all. */
	for (uint32_t id = store->stacks.count; id > 0; id--) {
		const struct profile_stack *stack =
			table_row(&store->stacks, id);
		if (marks->stacks[id] != 0)
			marks->stacks[stack->caller] =
				marks->frames[stack->frame] = 1;
	}
	marks->stacks[0] = marks->labels[0] = 0;
	for (uint32_t id = 1; id <= store->frames.count; id++) {
		const struct store_frame *frame = table_row(&store->frames, id);
		if (marks->frames[id] != 0 && frame_has_definition(&frame->raw))
			marks->definitions[table_find(&store->definitions,
						      &frame->raw.key)] = 1;
	}
}

static bool
is_of_this_epoch(const struct store *store,
		 const struct store_definition *definition)
{
	for (int source = 0; source < SOURCE_COUNT; source++) {
		if (definition->epochs[source] == store->epochs[source] &&
		    store->epochs[source] != 0)
			return true;
	}
	return false;
}

/** Frees the symbols of unmarked frames. NULL marks none. */
static void
release_symbols(struct store *store, const uint32_t *marks)
{
	for (uint32_t id = 1; id <= store->frames.count; id++) {
		struct store_frame *frame = table_row(&store->frames, id);
		if ((marks != NULL && marks[id] != 0) || frame->symbol == NULL)
			continue;
		store->budget.used -= frame->symbol->size;
		memory_free(frame->symbol);
	}
}

static void
compact_bodies(struct store *store, uint32_t *marks)
{
	size_t size = 0;
	for (uint32_t id = 1; id <= store->definitions.count; id++) {
		struct store_definition *definition =
			table_row(&store->definitions, id);
		/* The recorder counts on the keys of this epoch being known. */
		marks[id] |= is_of_this_epoch(store, definition);
		if (marks[id] == 0)
			continue;
		memmove(store->bodies.bytes + size,
			store_body(store, definition), definition->body_size);
		definition->body_offset = size;
		size += definition->body_size;
	}
	store->bodies.size = size;
	char *bytes =
		size > 0 ? budget_resize(&store->budget, store->bodies.bytes,
					 store->bodies.capacity, size)
			 : NULL;
	if (size == 0)
		budget_free(&store->budget, store->bodies.bytes,
			    store->bodies.capacity);
	if (size == 0 || bytes != NULL) {
		store->bodies.bytes = bytes;
		store->bodies.capacity = size;
	}
}

static void
renumber(struct store *store, const struct marks *marks)
{
	table_compact(&store->definitions, marks->definitions);
	table_compact(&store->frames, marks->frames);
	table_compact(&store->stacks, marks->stacks);
	table_compact(&store->labels, marks->labels);
	for (uint32_t id = 1; id <= store->stacks.count; id++) {
		struct profile_stack *stack = table_row(&store->stacks, id);
		*stack = (struct profile_stack){marks->stacks[stack->caller],
						marks->frames[stack->frame]};
	}
	for (struct window *window = marks->first; window != NULL;
	     window = next_window(marks, window)) {
		for (uint32_t i = 0; i < window_row_count(window); i++) {
			struct window_sample *row = window_row(window, i);
			row->stack = marks->stacks[row->stack];
			row->labels = marks->labels[row->labels];
		}
		table_reindex(&window->sites);
	}
	for (uint32_t id = 1; id <= store->labels.count; id++) {
		struct store_label *label = table_row(&store->labels, id);
		label->rest = marks->labels[label->rest];
	}
	table_reindex(&store->labels);
	table_reindex(&store->definitions);
	table_reindex(&store->frames);
	table_reindex(&store->stacks);
	store->latest_path.depth = 0;
}

size_t
store_sweep(struct store *store)
{
	struct marks marks = {.first = store->windows, .last = store->windows};
	while (marks.last != NULL && marks.last->next != NULL)
		marks.last = marks.last->next;
	size_t before = store->budget.used;
	if (!store_borrow_rows(store))
		return 0;
	marks.stacks = memory_new(store->stacks.count + 1, sizeof(uint32_t));
	marks.frames = memory_new(store->frames.count + 1, sizeof(uint32_t));
	marks.definitions =
		memory_new(store->definitions.count + 1, sizeof(uint32_t));
	marks.labels = memory_new(store->labels.count + 1, sizeof(uint32_t));
	bool has_marks = marks.stacks != NULL && marks.frames != NULL &&
			 marks.definitions != NULL && marks.labels != NULL;
	if (has_marks) {
		mark(store, &marks);
		release_symbols(store, marks.frames);
		compact_bodies(store, marks.definitions);
		renumber(store, &marks);
	}
	memory_free(marks.stacks);
	memory_free(marks.frames);
	memory_free(marks.definitions);
	memory_free(marks.labels);
	store_return_rows(store);
	if (has_marks) {
		store->named_frame_count = 0;
		store->has_garbage = false;
		store->garbage_rows = 0;
		store->swept_size = store->budget.used;
	}
	return before - MIN(store->budget.used, before);
}

static bool
forget_before(struct store *store, struct window *history, uint32_t time_ms)
{
	struct report kept;
	if (time_ms == 0 || !store_borrow_rows(store))
		return false;
	history_drop_rows(history, &store->budget, time_ms, &kept);
	store_return_rows(store);
	history_begin_at(history, time_ms, &kept);
	return store->has_garbage = true;
}

void
store_destroy(struct store *store)
{
	while (store->windows != NULL)
		store_remove_window(store, store->windows);
	release_symbols(store, NULL);
	budget_free(&store->budget, store->bodies.bytes,
		    store->bodies.capacity);
	table_clear(&store->definitions);
	table_clear(&store->frames);
	table_clear(&store->stacks);
	table_clear(&store->labels);
	symbolizer_delete(store->symbolizer);
}

static bool
is_unused(const struct window *window)
{
	return !window->report.running && window->reader_count == 0;
}

static bool
is_disposable(struct store *store, const struct window *window)
{
	return is_unused(window) &&
	       (kind_of(window)->running_max > 1 ||
		window != store_latest_window(store, window_kind(window)));
}

/** Whether it has samples that a later history still wants. */
static bool
is_carried_on(const struct window *window)
{
	return window->is_continued &&
	       clock_ns(CLOCK_MONOTONIC) < window->opened_ns +
						   window->report.duration_ns +
						   window->keep_ns;
}

/** Throws out the oldest windows of one kind, until `kept` are left. */
static void
keep_at_most(struct store *store, enum profile_kind kind, int kept)
{
	int count = 0;
	for (const struct window *window = store->windows; window != NULL;
	     window = window->next)
		count += window_kind(window) == kind && !window->is_private;
	for (struct window *window = store->windows, *next;
	     window != NULL && count > kept; window = next) {
		next = window->next;
		if (window_kind(window) == kind && !window->is_private &&
		    is_disposable(store, window) && !is_carried_on(window)) {
			store_remove_window(store, window);
			count--;
		}
	}
}

static void
remove_private(struct store *store)
{
	for (struct window *window = store->windows, *next; window != NULL;
	     window = next) {
		next = window->next;
		if (window->is_private && is_unused(window))
			store_remove_window(store, window);
	}
}

/** An index grows by doubling, which can fail in a store that is less full. */
static bool
is_crowded(const struct store *store)
{
	return store->budget.used > store->budget.limit / 3 * 2 ||
	       store->budget.has_refused;
}

/** A sweep takes time in proportion to the store, however little it frees. */
static bool
is_worth_sweeping(const struct store *store)
{
	uint64_t rows = 0;
	for (const struct window *window = store->windows; window != NULL;
	     window = window->next)
		rows += window_row_count(window);
	return store->has_garbage &&
	       (store->garbage_rows >= rows / 16 ||
		store->budget.used >
			store->swept_size + store->budget.limit / 16);
}

static void
remove_finished(struct store *store)
{
	while (is_crowded(store) && store->export_count == 0) {
		struct window *oldest = store->windows;
		while (oldest != NULL && !is_disposable(store, oldest))
			oldest = oldest->next;
		if (oldest != NULL)
			store_remove_window(store, oldest);
		if (is_worth_sweeping(store))
			store_sweep(store);
		if (oldest == NULL)
			break;
	}
}

/** Whether a finished profile fills the store, and not the running ones. */
static bool
is_in_the_way(const struct store *store, const struct window *finished)
{
	bool is_sampling = false;
	uint64_t running_rows = 0;
	for (const struct window *window = store->windows; window != NULL;
	     window = window->next) {
		is_sampling |= window->report.running;
		running_rows +=
			window->report.running ? window_row_count(window) : 0;
	}
	return is_sampling && is_unused(finished) &&
	       window_row_count(finished) > running_rows &&
	       clock_ns(CLOCK_MONOTONIC) >
		       finished->opened_ns + finished->report.duration_ns +
			       GRACE_NS;
}

static void
remove_latest(struct store *store)
{
	for (int kind = 0; kind < KIND_COUNT && is_crowded(store); kind++) {
		struct window *latest = store_latest_window(store, kind);
		if (latest != NULL && is_in_the_way(store, latest)) {
			store_remove_window(store, latest);
			store_sweep(store);
			store->has_lost_latest[kind] = true;
		}
	}
}

/** Stops once that frees little, or a large neighbour would empty it. */
static void
shrink_history(struct store *store, struct window *history)
{
	struct budget *budget = &store->budget;
	size_t little = budget->limit / 64;
	while (is_crowded(store) && budget->used > store->history_floor) {
		/* Counted by steps, since samples come in between them. */
		size_t freed =
			history->sample_capacity * sizeof(*history->samples);
		bool has_forgotten = forget_before(store, history,
						   history_eighth_ms(history));
		freed -= history->sample_capacity * sizeof(*history->samples);
		freed += has_forgotten ? store_sweep(store) : 0;
		if (store->export_count > 0)
			return;
		budget->has_refused = false;
		if (freed < little)
			store->history_floor = budget->used + little;
	}
}

void
store_evict(struct store *store)
{
	ASSERT(lock_is_held(LOCK_STORE));
	if (store->export_count > 0)
		return;
	for (int kind = 0; kind < KIND_COUNT; kind++)
		keep_at_most(store, kind, MAX(kinds[kind]->kept_max, 1));
	remove_private(store);
	for (struct window *window = store->windows; window != NULL;
	     window = window->next) {
		if (kind_of(window)->prune != NULL)
			kind_of(window)->prune(store, window);
	}
	struct budget *budget = &store->budget;
	struct window *history = store_latest_window(store, KIND_HISTORY);
	if (history != NULL)
		forget_before(store, history, history_aged_ms(history, budget));
	/* A sweep's time grows with the store, so let garbage gather. */
	if (store->has_garbage &&
	    budget->used > 2 * store->swept_size + budget->limit / 16)
		store_sweep(store);
	remove_finished(store);
	remove_latest(store);
	history = store_latest_window(store, KIND_HISTORY);
	if (history != NULL)
		shrink_history(store, history);
	if (store->export_count == 0)
		budget->has_refused = false;
}
