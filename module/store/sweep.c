/* Gives the store's memory back. Any thread, under both of its locks. */
#include <stdlib.h>

#include "store/store.h"

/** For each table, by id: whether a row is in use, and then its new id. */
struct marks {
	uint32_t *stacks, *frames, *definitions, *labels;
};

static void
mark(const struct store *store, const struct marks *marks)
{
	for (const struct window *window = store->windows; window != NULL;
	     window = window->next) {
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
		if (marks != NULL && is_of_this_epoch(store, definition))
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
	table_compact(&store->labels, marks->labels);
	for (uint32_t id = 1; id <= store->stacks.count; id++) {
		struct profile_stack *stack = table_row(&store->stacks, id);
		*stack = (struct profile_stack){marks->stacks[stack->caller],
						marks->frames[stack->frame]};
	}
	for (struct window *window = store->windows; window != NULL;
	     window = window->next) {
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
	store->named_frame_count = store->latest_path.depth = 0;
}

void
store_sweep(struct store *store)
{
	struct marks marks = {
		calloc(store->stacks.count + 1, sizeof(uint32_t)),
		calloc(store->frames.count + 1, sizeof(uint32_t)),
		calloc(store->definitions.count + 1, sizeof(uint32_t)),
		calloc(store->labels.count + 1, sizeof(uint32_t))};
	if (marks.stacks != NULL && marks.frames != NULL &&
	    marks.definitions != NULL && marks.labels != NULL) {
		mark(store, &marks);
		release(store, &marks);
		renumber(store, &marks);
		store->has_garbage = false;
		store->swept_size = store->budget.used;
	}
	free(marks.stacks);
	free(marks.frames);
	free(marks.definitions);
	free(marks.labels);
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
	table_clear(&store->labels);
	symbolizer_delete(store->symbolizer);
}
