/* Gives the store's memory back. Any thread, under both of its locks. */
#include <stdlib.h>

#include "profile/store.h"

/** For each table, by id: whether a row is in use, and then its new id. */
struct marks {
	uint32_t *stacks, *frames, *definitions;
};

static void
mark(const struct store *store, const struct marks *marks)
{
	for (const struct window *window = store->windows; window != NULL;
	     window = window->next) {
		for (uint32_t i = 0; i < window->sample_count; i++)
			marks->stacks[window->samples[i].stack] = 1;
	}
	/* Callers have lower ids, so one pass downwards reaches them all. */
	for (uint32_t id = store->stacks.count; id > 0; id--) {
		const struct profile_stack *stack =
			table_row(&store->stacks, id);
		if (marks->stacks[id] != 0)
			marks->stacks[stack->caller] =
				marks->frames[stack->frame] = 1;
	}
	marks->stacks[0] = 0;
	for (uint32_t id = 1; id <= store->frames.count; id++) {
		const struct store_frame *frame = table_row(&store->frames, id);
		if (marks->frames[id] != 0 && frame_has_definition(&frame->raw))
			marks->definitions[table_find(&store->definitions,
						      &frame->raw.key)] = 1;
	}
}

/** Frees what unmarked rows own. NULL marks nothing. */
static void
release(struct store *store, const struct marks *marks)
{
	for (uint32_t id = 1; id <= store->frames.count; id++) {
		struct store_frame *frame = table_row(&store->frames, id);
		if ((marks == NULL || marks->frames[id] == 0) &&
		    frame->symbol != NULL)
			budget_free(&store->budget, frame->symbol,
				    frame->symbol->size);
	}
	for (uint32_t id = 1; id <= store->definitions.count; id++) {
		struct store_definition *definition =
			table_row(&store->definitions, id);
		/* The recorder counts on the keys of this epoch being known. */
		if (marks != NULL && definition->epoch == store->epoch)
			marks->definitions[id] = 1;
		if (marks == NULL || marks->definitions[id] == 0)
			budget_free(&store->budget, definition->body,
				    definition->body_size);
	}
}

static void
renumber(struct store *store, const struct marks *marks)
{
	table_compact(&store->definitions, marks->definitions);
	table_compact(&store->frames, marks->frames);
	table_compact(&store->stacks, marks->stacks);
	for (uint32_t id = 1; id <= store->stacks.count; id++) {
		struct profile_stack *stack = table_row(&store->stacks, id);
		*stack = (struct profile_stack){marks->stacks[stack->caller],
						marks->frames[stack->frame]};
	}
	for (struct window *window = store->windows; window != NULL;
	     window = window->next) {
		for (uint32_t i = 0; i < window->sample_count; i++)
			window->samples[i].stack =
				marks->stacks[window->samples[i].stack];
	}
	table_reindex(&store->definitions);
	table_reindex(&store->frames);
	table_reindex(&store->stacks);
	store->named_frame_count = 0;
}

void
store_sweep(struct store *store)
{
	struct marks marks = {
		calloc(store->stacks.count + 1, sizeof(uint32_t)),
		calloc(store->frames.count + 1, sizeof(uint32_t)),
		calloc(store->definitions.count + 1, sizeof(uint32_t))};
	if (marks.stacks != NULL && marks.frames != NULL &&
	    marks.definitions != NULL) {
		mark(store, &marks);
		release(store, &marks);
		renumber(store, &marks);
		store->has_garbage = false;
		store->swept_size = store->budget.used;
	}
	free(marks.stacks);
	free(marks.frames);
	free(marks.definitions);
}

static bool
is_disposable(struct store *store, const struct window *window)
{
	return !window->report.running && window->reader_count == 0 &&
	       (window_kind(window) == KIND_SCRAPE ||
		window != store_latest_window(store, window_kind(window)));
}

/** Throws out the oldest windows of one kind, until `kept` are left. */
static void
keep_at_most(struct store *store, enum profile_kind kind, int kept)
{
	int count = 0;
	for (const struct window *window = store->windows; window != NULL;
	     window = window->next)
		count += window_kind(window) == kind;
	for (struct window *window = store->windows, *next;
	     window != NULL && count > kept; window = next) {
		next = window->next;
		if (window_kind(window) == kind &&
		    is_disposable(store, window)) {
			store_remove_window(store, window);
			count--;
		}
	}
}

void
store_tidy(struct store *store)
{
	keep_at_most(store, KIND_MANUAL, MANUAL_KEPT_MAX);
	keep_at_most(store, KIND_SCRAPE, SCRAPES_KEPT_MAX);
	keep_at_most(store, KIND_HISTORY, 1);
	keep_at_most(store, KIND_HEAP, 1);
	const struct budget *budget = &store->budget;
	/* A sweep takes time in proportion to the store, so let garbage gather.
	 */
	if (store->has_garbage &&
	    budget->used > 2 * store->swept_size + budget->limit / 16)
		store_sweep(store);
	while (budget->used > budget->limit / 3 * 2) {
		struct window *oldest = store->windows;
		while (oldest != NULL && !is_disposable(store, oldest))
			oldest = oldest->next;
		if (oldest != NULL)
			store_remove_window(store, oldest);
		if (store->has_garbage)
			store_sweep(store);
		if (oldest == NULL)
			break;
	}
}

void
store_destroy(struct store *store)
{
	while (store->windows != NULL)
		store_remove_window(store, store->windows);
	release(store, NULL);
	table_clear(&store->definitions);
	table_clear(&store->frames);
	table_clear(&store->stacks);
	symbolizer_delete(store->symbolizer);
}
