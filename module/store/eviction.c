/* Decides what the store gives up. Any thread, under both of its locks. */
#include "base/clock.h"
#include "store/history.h"
#include "store/store.h"

/** Time to download a profile, however large it is. */
#define GRACE_NS (60 * NS_PER_SECOND)

static bool
is_unused(const struct window *window)
{
	return !window->report.running && window->reader_count == 0;
}

static bool
is_disposable(struct store *store, const struct window *window)
{
	return is_unused(window) &&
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

static bool
is_crowded(const struct store *store)
{
	return store->budget.used > store->budget.limit / 3 * 2;
}

static void
remove_finished(struct store *store)
{
	while (is_crowded(store)) {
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

/**
 * Stops once that frees little, or a large profile beside it would empty it.
 */
static void
shrink_history(struct store *store, struct window *history)
{
	struct budget *budget = &store->budget;
	size_t little = budget->limit / 64;
	while (is_crowded(store) && budget->used > store->history_floor) {
		size_t before = budget->used;
		if (history_shrink(history, budget))
			store_sweep(store);
		if (budget->used + little > before)
			store->history_floor = budget->used + little;
	}
}

void
store_evict(struct store *store)
{
	static const int kept[KIND_COUNT] = {MANUAL_KEPT_MAX, SCRAPES_KEPT_MAX,
					     1, 1};
	for (int kind = 0; kind < KIND_COUNT; kind++)
		keep_at_most(store, kind, kept[kind]);
	struct budget *budget = &store->budget;
	struct window *history = store_latest_window(store, KIND_HISTORY);
	if (history != NULL)
		store->has_garbage |= history_age(history, budget);
	/*
	 * A sweep takes time in proportion to the store, so let garbage gather.
	 */
	if (store->has_garbage &&
	    budget->used > 2 * store->swept_size + budget->limit / 16)
		store_sweep(store);
	remove_finished(store);
	remove_latest(store);
	if (history != NULL)
		shrink_history(store, history);
}
